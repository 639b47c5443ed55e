package operator

import (
	"strings"
	"testing"
	"time"
)

func TestStoredPassOpensUntilItExpiresOrTheStoreGoesBack(t *testing.T) {
	const frozen = `{"version":1,"for":"hash","expires":"2027-01-01T12:00:00Z","epoch":"one"}`
	expires := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	early := expires.Add(-time.Second)
	if got := holder([]byte(frozen), "one", early); got != "hash" {
		t.Errorf("a live pass stands in for %q", got)
	}
	for name, got := range map[string]string{
		"expired":        holder([]byte(frozen), "one", expires),
		"another epoch":  holder([]byte(frozen), "two", early),
		"a later format": holder([]byte(strings.Replace(frozen, ":1,", ":2,", 1)), "one", early),
		"absent":         holder(nil, "", early),
	} {
		if got != "" {
			t.Errorf("%s: the pass stands in for %q", name, got)
		}
	}
}
