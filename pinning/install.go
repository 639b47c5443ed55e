package pinning

import (
	"maps"
	"slices"
)

// install makes memory agree with the store. present says which store keys exist, and included which observations the pins hold.
func (r *roster) install(pins []*Pin, baselines []baseline, present map[string]bool, included map[*observation]bool) {
	r.editing.Lock()
	defer r.editing.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteMissing(present)
	for _, b := range baselines {
		r.baselines[b.scope] = b
	}
	for _, pin := range pins {
		// A pin that a baseline approved shows that the baseline was opened, whatever became of its entry.
		if at := (scope{pin.Server, pin.Kind}); r.baselines[at].Opened.IsZero() {
			if v := pin.last((*Version).opensBaseline); v != nil {
				r.baselines[at] = baseline{scope: at, Opened: v.Decision.At}
			}
		}
		var unsaved []*observation
		if old := r.slots[pin.Key]; old != nil {
			// Which approved digest was served here matters only until the store learns of a later one.
			overtaken := old.saved != nil && old.saved.Served != pin.Served
			unsaved = slices.DeleteFunc(slices.Clone(old.unsaved), func(o *observation) bool { return included[o] || overtaken && !o.isNews() })
			// A pending pin that was evicted and listed again has a new history too.
			if !old.saved.isOnlyPending() || !pin.isOnlyPending() {
				unsaved = append(r.settings.forgotten(old.saved, pin), unsaved...)
			}
		}
		r.place(pin.Key, pin, r.settings.reconciled(pin, unsaved))
	}
}

// reconciled keeps replicas alike where another's decision makes it matter which digest was served here. Nobody
// knows who saw the later list, so a rejected digest is saved, and any other is forgotten until it is listed again.
func (s *Settings) reconciled(pin *Pin, unsaved []*observation) []*observation {
	if len(unsaved) == 0 || slices.ContainsFunc(unsaved, (*observation).isNews) {
		return unsaved
	}
	switch stored, here := s.view(pin.Key, pin).State(), newSlot(pin.Key, pin, unsaved, s).view; here.State() {
	case stored:
		return unsaved
	case Rejected:
		return []*observation{{Change: Change{Key: pin.Key, Action: "observe", Digest: here.Served, From: stored, To: Rejected, Decision: Decision{At: now()}}, serves: true}}
	default:
		return nil
	}
}

// noteMissing withdraws the approvals of the pins that the store has lost, as
// after the import of an older backup. A replica that starts now does not have them either.
// A pin with drift or a rejection is saved again.
func (r *roster) noteMissing(present map[string]bool) {
	lost, before := map[string]bool{}, len(r.missing)
	for key, exists := range present {
		if exists {
			delete(r.missing, key)
		} else {
			lost[key] = true
		}
	}
	if len(lost) > 0 {
		r.withdraw(lost)
		maps.Copy(r.missing, lost)
	}
	r.lost.Add(int64(len(r.missing) - before))
}

// withdraw takes out of lost the pins that were only pending. Any replica may evict those.
func (r *roster) withdraw(lost map[string]bool) {
	for key, old := range r.slots {
		if old.saved == nil || !lost[key.storeKey()] {
			continue
		}
		if old.saved.isOnlyPending() {
			delete(lost, key.storeKey())
			r.drop(key)
			continue
		}
		pin := old.saved.edited(key)
		for i, v := range pin.Versions {
			if v.Ruling == Accepted {
				pin.Versions[i] = v.unreviewed()
			}
		}
		pin.clearSetups()
		unsaved := old.unsaved
		if old.saved.isContested() {
			unsaved = append([]*observation{{Change: r.settings.keeping(pin, old.saved.Observed())}}, unsaved...)
		}
		r.place(key, pin, unsaved)
	}
}
