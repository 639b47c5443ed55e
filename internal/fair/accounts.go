package fair

import (
	"maps"
	"math"
	"slices"
	"time"
)

const (
	maxAccounts = 4096
	// memory is how long it takes an account to forget about two thirds of its bytes.
	memory = 24 * time.Hour
	// trifle is the use that is not worth an account.
	trifle = 100
)

// Accounts holds how many bytes each of a bounded number of names has recently used, by the name's hash.
type Accounts map[uint64]float64

// Add charges each of these accounts.
func (a Accounts) Add(bytes float64, accounts ...uint64) {
	for _, account := range accounts {
		a[account] += bytes
	}
	if len(a) > maxAccounts {
		// Forgetting the smaller half gives room only to those who have used little.
		a.forgetUpTo(slices.Sorted(maps.Values(a))[maxAccounts/2])
	}
}

// Fade lets time pass.
func (a Accounts) Fade(passed time.Duration) {
	kept := math.Exp(-float64(passed) / float64(memory))
	for account := range a {
		a[account] *= kept
	}
	a.forgetUpTo(trifle)
}

func (a Accounts) forgetUpTo(limit float64) {
	maps.DeleteFunc(a, func(_ uint64, bytes float64) bool { return bytes <= limit })
}
