package guard

import (
	"toolpin/internal/fair"
	"toolpin/internal/store"
)

// audienceOf names a caller among those whom a server may show different definitions. It is never "", which stands for sync.
func audienceOf(owner fair.Owner) string {
	const length = 16
	return store.Hash(owner.Caller)[:length]
}
