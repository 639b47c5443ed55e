package admin

import (
	"fmt"
	"time"

	"toolpin/internal/audit"
)

// The use cases on the audit log.
var (
	Summarize = define("audit/summary", anyone, (*request).summarize)
	Tail      = define("audit/tail", anyone, (*request).tail)
	Activity  = define("audit/activity", anyone, func(r *request, q Buckets) ([]audit.Bucket, error) {
		return r.Audit.Activity(time.Duration(q.Minutes)*time.Minute, q.Count), nil
	})
)

// Buckets asks for the decisions of the last Count stretches of so many Minutes.
type Buckets struct {
	Minutes uint16 `json:"minutes"`
	Count   int    `json:"count"`
}

// Period selects the records of one server, or of all, from a time on.
type Period struct {
	Server string    `json:"server,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

func (r *request) summarize(p Period) (audit.Summary, error) {
	if err := r.Audit.Flush(); err != nil {
		return audit.Summary{}, err
	}
	s, err := audit.Summarize(r.AuditDir, p.Server, p.Since)
	// A server that has left the config still has its records.
	if err == nil && s.Empty() && p.Server != "" {
		err = r.checkServer(p.Server)
	}
	return s, err
}

func (r *request) tail(f audit.Filter) ([]audit.Record, error) {
	if err := r.Audit.Flush(); err != nil {
		return nil, err
	}
	records, err := TailOf(r.AuditDir, f)
	if err == nil && len(records) == 0 && f.Server != "" {
		if unknown := r.checkServer(f.Server); unknown != nil {
			err = fmt.Errorf("no record matches, and %w", unknown)
		}
	}
	return records, err
}

// TailOf is [Tail] on a log's folder.
func TailOf(dir string, f audit.Filter) ([]audit.Record, error) {
	records := []audit.Record{}
	err := audit.Tail(dir, f, func(r *audit.Record) error {
		records = append(records, *r)
		return nil
	})
	return records, err
}
