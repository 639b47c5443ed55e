package telemetry

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

var decisionsTotal = prometheus.NewDesc("toolpin_decisions_total", "Decisions on requests.", []string{"server", "method", "tool", "decision", "reason"}, nil)

// decisions has a series for each tool in use. In a CounterVec, each would take
// 750 bytes in twenty objects, for the collector to trace.
type decisions struct {
	mu     sync.Mutex
	counts map[decision]*uint64
	// named counts the series that name a tool.
	named map[outlet]int
}

// Servers choose their tools' names. One verdict of one server gets so many series, for names up to the length that MCP recommends.
const (
	maxToolSeries = 10_000
	maxToolName   = 128
	otherLabel    = "_OTHER"
)

type outlet struct{ server, verdict string }

type decision struct{ server, method, tool, verdict, reason string }

func (d *decisions) count(labels decision) {
	d.mu.Lock()
	defer d.mu.Unlock()
	count := d.counts[labels]
	if count == nil && labels.tool != "" {
		labels.tool = d.toolLabel(labels)
		count = d.counts[labels]
	}
	if count == nil {
		count = new(uint64)
		d.counts[labels] = count
	}
	*count++
}

// toolLabel returns the label for a tool that has no such series yet.
func (d *decisions) toolLabel(labels decision) string {
	key := outlet{labels.server, labels.verdict}
	if len(labels.tool) > maxToolName || d.named[key] >= maxToolSeries {
		return otherLabel
	}
	d.named[key]++
	return labels.tool
}

func (d *decisions) Describe(out chan<- *prometheus.Desc) { out <- decisionsTotal }

// Collect builds the samples after it has let go of the lock, so that calls do not wait for a scrape.
func (d *decisions) Collect(out chan<- prometheus.Metric) {
	type sample struct {
		decision
		count uint64
	}
	d.mu.Lock()
	samples := make([]sample, 0, len(d.counts))
	for labels, count := range d.counts {
		samples = append(samples, sample{labels, *count})
	}
	d.mu.Unlock()
	for _, s := range samples {
		out <- prometheus.MustNewConstMetric(decisionsTotal, prometheus.CounterValue, float64(s.count), s.server, s.method, s.tool, s.verdict, s.reason)
	}
}
