package service

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/recall"
	"toolpin/internal/store"
	"toolpin/pinning"
)

// trust keeps a fault, a restart or a restore from making anything trusted again.
type trust struct {
	witness *store.Witness
	mender  *recall.Mender
	drift   *recall.DriftFile
	// recalled is the last epoch that this replica has caught up with.
	recalled string
}

// withWaysOut adds the remedies to an error about a store that is behind or damaged.
func withWaysOut(err error, state State) error {
	if errors.Is(err, store.ErrBehind) || errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w; put the store's newest files back, or, with --state %s and the same --config, run "+
			"`toolpin store import --replace BACKUP`, or `toolpin store recover` to go on with what is left", err, state)
	}
	return err
}

// startFailure adds the remedies to the error of a start.
func startFailure(err error, state State) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; the disk is full: add space, or lower audit.retention so that the next start removes old audit files", err)
	}
	return withWaysOut(err, state)
}

// openDrift returns what an earlier run saw and could not save.
func (s *Service) openDrift() (left []pinning.Change, err error) {
	if s.trust.drift, left, err = recall.OpenDriftFile(s.options.State.Drift()); err == nil {
		s.onStop(func(context.Context) error { return errors.Join(s.clearDrift(), s.trust.drift.Close()) })
	}
	return left, err
}

func (s *Service) noteDrift(changes []pinning.Change) {
	if err := s.trust.drift.Note(changes); err != nil {
		s.log.Error("cannot note drift in the state folder, so it would not outlast a restart until the store has it", "error", err)
	}
}

func (s *Service) clearDrift() error {
	if s.core == nil {
		return nil
	}
	return s.trust.drift.Clear(s.core.Pins.Unsaved)
}

// catchUp gives the store what it has forgotten, once in each epoch, and reports whether it has just done so.
func (s *Service) catchUp(ctx context.Context) (did bool, err error) {
	db, t := s.core.Store, &s.trust
	epoch := db.Epoch()
	if epoch == t.recalled || db.Importing() {
		return false, nil
	}
	if !t.witness.Knows(epoch) {
		if err := t.mender.CatchUp(ctx, t.witness.LastSound()); err != nil {
			return false, fmt.Errorf("give the store what it has forgotten: %w", err)
		}
	}
	if err := db.Recalled(epoch); err != nil {
		return false, err
	}
	t.recalled = epoch
	if errors.Is(db.Held(), store.ErrUnconfirmedRestore) {
		s.log.Error("every request is denied", "error", db.Held())
	}
	return true, nil
}

// followImports catches up with each new epoch, and then has servers listed again.
func (s *Service) followImports(ctx context.Context) {
	for pause := healthInterval; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		did, err := s.catchUp(ctx)
		pause = healthInterval
		if err != nil {
			pause = calls.SweepInterval
			s.log.Error("every request is denied, since this replica cannot catch up with an import", "error", err)
		}
		if did {
			s.log.Warn("the store was imported; first-use trust is off from now on")
			for name := range s.settings.Load().Servers {
				s.core.Syncer.Poke(name)
			}
		}
	}
}

// tendFiles measures the disk, puts the witness on it, and drops the drift that the store has by now.
func (s *Service) tendFiles() {
	_, unmeasured := s.core.Audit.Space()
	if err := errors.Join(unmeasured, s.trust.witness.Sync(), s.clearDrift()); err != nil {
		s.log.Warn("cannot write to the state folder", "error", err)
	}
}
