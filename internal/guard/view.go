package guard

import (
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"toolpin/internal/policy"
	"toolpin/pinning"
)

// A View stands for what a caller's list of one kind would show. Replicas with the same pins, blocks and config agree on it.
type View string

const (
	// NeverListed is the view of a kind of which the server has no pin.
	NeverListed View = ""
	// UnknownView is no caller's true view. It stands where that cannot be told at present.
	UnknownView View = "unknown"
)

// HasViews reports whether lists of a kind have views.
func HasViews(kind pinning.Kind) bool { return kind == pinning.Tool || kind == pinning.Prompt }

// ViewOf returns the view of a visit's caller. It is unknown under a config that has been replaced.
func ViewOf(v *Visit, kind pinning.Kind) View {
	c := v.guard.showcase(v).current()
	if c == nil || c.snapshot != v.Snapshot {
		return UnknownView
	}
	switch shelf := c.shelves[kind]; {
	case shelf == nil:
		return NeverListed
	case v.Observes():
		return viewOf(shelf.exhibits)
	case v.Admit() != nil:
		return viewOf(nil)
	case v.ListsDifferByCaller():
		return shelf.viewFor(v, kind)
	default:
		shelf.once.Do(func() { shelf.common = shelf.viewFor(v, kind) })
		return shelf.common
	}
}

// A shelf holds the names of one kind that a server's lists can show to anyone.
type shelf struct {
	exhibits []exhibit
	// common is every caller's view, where no rule tells callers apart.
	once   sync.Once
	common View
}

// An exhibit is a name, with a hash of the name and all that a list can show under it.
type exhibit struct {
	name, sum string
}

// viewFor runs the access steps, as a list does.
func (s *shelf) viewFor(v *Visit, kind pinning.Kind) View {
	a := &access{visit: v, envelope: NoEnvelope{}, relatedLater: true}
	var permitted []exhibit
	for _, e := range s.exhibits {
		a.target = policy.Target{Kind: policy.TargetKind(kind), Name: e.name}
		if run(accessSteps, a, nil) == nil {
			permitted = append(permitted, e)
		}
	}
	if kind != pinning.Tool || !v.server.OpenFGA || len(permitted) == 0 {
		return viewOf(permitted)
	}
	return relatedView(v, permitted)
}

func relatedView(v *Visit, permitted []exhibit) View {
	names := make([]string, len(permitted))
	for i, e := range permitted {
		names[i] = e.name
	}
	related, d := v.server.policy.Related(v.ctx, &v.caller, names)
	if d != nil {
		return UnknownView
	}
	var shown []exhibit
	for i, e := range permitted {
		if related[i] {
			shown = append(shown, e)
		}
	}
	return viewOf(shown)
}

func viewOf(shown []exhibit) View {
	sums := make([]byte, 0, len(shown)*sha256.Size)
	for _, e := range shown {
		sums = append(sums, e.sum...)
	}
	sum := sha256.Sum256(sums)
	return View(hex.EncodeToString(sum[:12]))
}
