package pinning

import (
	"slices"
	"time"

	"toolpin/internal/store"
)

const (
	baselineWindow = time.Minute
	maxCursors     = 1024
	// byBaseline stands where a decision names its operator.
	byBaseline = "baseline"
)

type scope struct {
	Server string `json:"server"`
	Kind   Kind   `json:"kind"`
}

func (s scope) storeKey() string { return BaselinePrefix + s.Server + "/" + string(s.Kind) }

// A baseline is a server's first listing of one kind. It opens once and never again.
type baseline struct {
	scope
	Opened time.Time `json:"opened"`
	// Cursors holds the hashes of the cursors that continue the listing. With none, the baseline is closed.
	Cursors []string `json:"cursors,omitempty"`
}

func (b baseline) isOpen(now time.Time) bool {
	return len(b.Cursors) > 0 && now.Sub(b.Opened) < baselineWindow
}

// advance reports whether a page belongs to the baseline, and returns the
// baseline after it, or nil if that is unchanged. familiar says that the page
// holds nothing that the baseline could still approve.
func (b baseline) advance(l *Listing, s *Settings, familiar func() bool, now time.Time) (belongs bool, next *baseline) {
	switch {
	case !l.FromSync && (!l.Requested || s.Synced[l.Server]):
		return false, nil
	case b.Opened.IsZero():
		// A server that starts without instructions or apps cannot add them unseen later.
		if len(l.Entries) == 0 && l.Kind != Instructions && l.Kind != App {
			return false, nil
		}
		b = baseline{scope: scope{l.Server, l.Kind}, Opened: now}
	case !b.isOpen(now):
		return false, nil
	case l.Cursor != "" && slices.Contains(b.Cursors, store.Hash(l.Cursor)):
	case l.Cursor == "" && l.NextCursor != "" && familiar():
		// A second client is walking the same listing, with cursors of its own.
	default:
		return false, nil
	}
	if l.NextCursor == "" {
		b.Cursors = nil
	} else if cursor := store.Hash(l.NextCursor); !slices.Contains(b.Cursors, cursor) {
		b.Cursors = append(slices.Clone(b.Cursors[max(0, len(b.Cursors)-maxCursors):]), cursor)
	}
	return true, &b
}
