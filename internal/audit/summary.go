package audit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// maxRows bounds each server's part of a summary. Callers choose the names of unlisted tools, so rows past it share the tool "*".
const maxRows = 10_000

// Summary counts decisions, to show what enforcing denies or would deny.
type Summary struct {
	Allowed   int `json:"allowed"`
	Denied    int `json:"denied"`
	WouldDeny int `json:"wouldDeny"`
	// Withheld and WouldWithhold count what a server sent, such as a list's entry or a result.
	Withheld      int   `json:"withheld"`
	WouldWithhold int   `json:"wouldWithhold"`
	Rows          []Row `json:"denials"`
	// Unreadable counts lines that are not records, such as one torn by a crash.
	Unreadable int `json:"unreadableLines,omitempty"`
}

// Empty reports whether no decision was on record, which is not the same as none being a denial.
func (s Summary) Empty() bool { return s.Allowed == 0 && len(s.Rows) == 0 }

// Row counts one kind of denial.
type Row struct {
	Cause
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// Cause is what the denials of one [Row] share.
type Cause struct {
	Server  string `json:"server"`
	Method  string `json:"method"`
	Tool    string `json:"tool"`
	Verdict string `json:"decision"`
	Reason  string `json:"reason"`
}

// Summarize counts the records in dir from since on, of one server or, with "", of all.
// It includes the counts that have not reached the log yet.
func Summarize(dir, server string, since time.Time) (s Summary, err error) {
	file, inLog, err := readBudget(dir)
	damaged := errors.Is(err, errBadBudget)
	if err != nil && !damaged {
		return s, fmt.Errorf("read the audit log: %w", err)
	}
	rows := summaryRows{map[Cause]Row{}, map[string]int{}}
	add := func(r *Record) {
		if (server == "" || r.Server == server) && !r.happened().Before(since) {
			s.add(r, rows)
		}
	}
	s.Unreadable, err = read(dir, Filter{Server: server, Since: since}, func(r *Record) {
		// A running log can write the file's counts while it is being read.
		inLog = inLog || r.isCount() && r.Seq > file.Seq && r.Chain == file.Chain
		add(r)
	})
	for i := 0; i < len(file.Counts) && !inLog; i++ {
		add(&file.Counts[i])
	}
	if damaged {
		s.Unreadable++
	}
	s.Rows = slices.AppendSeq(make([]Row, 0, len(rows.byCause)), maps.Values(rows.byCause))
	slices.SortFunc(s.Rows, func(a, b Row) int { return cmp.Or(b.Count-a.Count, b.Last.Compare(a.Last)) })
	return s, err
}

func (s *Summary) add(r *Record, rows summaryRows) {
	denied, wouldDeny := &s.Denied, &s.WouldDeny
	if r.Event == Withheld {
		denied, wouldDeny = &s.Withheld, &s.WouldWithhold
	}
	switch r.Verdict {
	case Allow:
		s.Allowed += r.weight()
		return
	case Deny:
		*denied += r.weight()
	case WouldDeny:
		*wouldDeny += r.weight()
	default:
		return
	}
	rows.add(r)
}

type summaryRows struct {
	byCause   map[Cause]Row
	perServer map[string]int
}

func (rows summaryRows) add(r *Record) {
	cause := Cause{r.Server, r.Method, r.Tool, r.Verdict, r.Reason}
	if rows.byCause[cause].Count == 0 && rows.perServer[r.Server] >= maxRows {
		cause.Method, cause.Tool = anyName, anyName
	}
	row, seen := rows.byCause[cause]
	if !seen {
		rows.perServer[r.Server]++
	}
	rows.byCause[cause] = Row{cause, row.Count + r.weight(), slices.MaxFunc([]time.Time{row.Last, r.happened()}, time.Time.Compare)}
}
