package telemetry

import "sync"

// Servers choose their tools' names. One verdict of one server gets so many series, for names up to the length that MCP recommends.
const (
	maxToolSeries = 10_000
	maxToolName   = 128
	otherLabel    = "_OTHER"
)

// toolSeries holds the series of toolpin_decisions_total that name a tool.
type toolSeries struct {
	mu    sync.Mutex
	named map[serverVerdict]map[series]bool
}

type serverVerdict struct{ server, verdict string }

type series struct{ method, tool, reason string }

// toolLabel returns the tool's name if its series exists or there is room for it.
func (t *toolSeries) toolLabel(of serverVerdict, s series) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch named := t.named[of]; {
	case named[s]:
	case len(s.tool) > maxToolName || len(named) >= maxToolSeries:
		return otherLabel
	case named == nil:
		t.named[of] = map[series]bool{s: true}
	default:
		named[s] = true
	}
	return s.tool
}
