package guard

import (
	"toolpin/internal/policy"
	"toolpin/internal/store"
)

// audienceOf names the caller among those whom a server may show different definitions. It is never "", which stands for sync.
func audienceOf(c *policy.Caller) string {
	const length = 16
	return store.Hash(c.User, c.Agent, c.Tenant)[:length]
}
