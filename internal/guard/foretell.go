package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/codec"
	"toolpin/internal/pii"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

const (
	// A caller's latest marks are shared with the other replicas for a while.
	sharedMarks    = 512
	sharedMarksTTL = time.Hour
	// sharingTimeout keeps a slow store from holding up traffic that does not depend on it.
	sharingTimeout = 250 * time.Millisecond
	sharingTries   = 3
)

// A foreteller follows personal data from an observed server, which sends it in the clear,
// to the calls in which enforcement would have had the client send tokens.
type foreteller struct{ visit *Visit }

// leavesDataUnsealed reports whether some server sends in the clear what enforcement would seal.
func (s *Snapshot) leavesDataUnsealed() bool {
	for _, server := range s.servers {
		if server.Mode == config.Observe && server.pii != nil {
			return true
		}
	}
	return false
}

// remember notes values that the caller has got in the clear.
func (f foreteller) remember(marks []pii.Mark) {
	v := f.visit
	if len(marks) == 0 {
		return
	}
	v.guard.unsealed.Add(marks)
	if v.Store == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.ctx), sharingTimeout)
	defer cancel()
	err := store.ErrConflict
	for try := 0; try < sharingTries && errors.Is(err, store.ErrConflict); try++ {
		err = f.share(ctx, marks)
	}
	if err != nil && !store.IsOutage(err) {
		v.guard.parts.Log.Warn("cannot tell other replicas what observe mode would have sealed", "server", v.name, "error", err)
	}
}

// share puts marks in front of those that the store has for the caller.
func (f foreteller) share(ctx context.Context, marks []pii.Mark) error {
	v, db := f.visit, f.visit.guard.parts.Store
	earlier, version, err := f.shared(ctx)
	if err != nil {
		return err
	}
	latest, taken := make([]pii.Mark, 0, sharedMarks), map[uint64]bool{}
	for _, mark := range slices.Concat(marks, earlier) {
		if !taken[mark.Sum] && len(latest) < sharedMarks {
			latest, taken[mark.Sum] = append(latest, mark), true
		}
	}
	value := []byte(v.Envelopes.Seal(codec.MustMarshal(latest), f.key()))
	tx := store.Tx{Writes: []store.Write{{Key: f.key(), Value: value, TTL: sharedMarksTTL, Conditional: true, Version: version}}}
	if err := db.Room().Admit(ctx, tx.Size()); err != nil {
		return err
	}
	return db.Commit(ctx, tx)
}

func (f foreteller) key() string {
	caller := &f.visit.caller
	return "unsealed/" + store.Hash(caller.User, caller.Agent, caller.Tenant)
}

// shared returns no marks for an entry that this keyring does not open.
func (f foreteller) shared(ctx context.Context) (marks []pii.Mark, version uint64, _ error) {
	entry, err := f.visit.guard.parts.Store.Get(ctx, f.key())
	if plain, opens := f.visit.Envelopes.Open(string(entry.Value), f.key()); err == nil && opens {
		err = codec.Unmarshal(plain, &marks)
	}
	return marks, entry.Version, err
}

// retell returns arguments as the client would send them if every server enforced.
func (f foreteller) retell(args strictjson.Value) (_ strictjson.Value, differs bool) {
	v := f.visit
	if !v.foretells {
		return args, false
	}
	if v.Store != nil {
		ctx, cancel := context.WithTimeout(v.ctx, sharingTimeout)
		defer cancel()
		// Without the store, this replica's own memory still serves.
		marks, _, _ := f.shared(ctx)
		v.guard.unsealed.Add(marks)
	}
	return v.mint.Retell(args, v.caller.Tenant, &v.guard.unsealed)
}
