package audit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"toolpin/internal/keyring"
)

const maxFindings = 1000

// A verifier follows chains line by line. Its memory grows with the damage, not with the log.
type verifier struct {
	records            *signer
	collected, partial bool
	report             Report
	chains             map[string]*progress
	order              []string
	repeats            int

	file string
	line int
}

// progress is how far one chain has been followed.
type progress struct {
	Chain
	// required says that the chain must be there.
	required bool
	// mac is that of record Last, or zero if that record is not authentic.
	mac   tag
	heads []link
	gaps  []gap
}

// A gap is a run of records that were not seen before the line at which it was noticed.
type gap struct {
	from, to uint64
	file     string
	line     int
}

func newVerifier(keys *keyring.Keyring, anchors [][]byte) *verifier {
	v := &verifier{records: newSigner(keys, recordPurpose), chains: map[string]*progress{}}
	v.report.Findings = []Finding{}
	heads := newSigner(keys, headPurpose)
	for i, text := range anchors {
		if h, err := openHead(heads, text); err != nil {
			v.find(Finding{Damage: Headless}, "anchor %d is not authentic: %v", i+1, err)
		} else {
			v.expect(h)
		}
	}
	return v
}

func (v *verifier) chain(id string) *progress {
	if v.chains[id] == nil {
		v.chains[id], v.order = &progress{Chain: Chain{ID: id}, mac: origin}, append(v.order, id)
	}
	return v.chains[id]
}

func (v *verifier) expect(h head) *progress {
	c := v.chain(h.last.chain)
	c.heads, c.Expired = append(c.heads, h.last), max(c.Expired, h.Expired)
	if h.last.seq >= c.Head {
		c.Head, c.HeadTime = h.last.seq, h.Time
	}
	return c
}

func (v *verifier) here(d Damage, chain string) Finding {
	return Finding{Damage: d, Chain: chain, File: v.file, Line: v.line}
}

// find adds a finding, or extends the last one if it says the same of the line before.
func (v *verifier) find(f Finding, format string, args ...any) {
	f.Message = fmt.Sprintf(format, args...)
	if n := len(v.report.Findings); n > 0 {
		last := &v.report.Findings[n-1]
		if lines := max(last.Lines, 1); last.Message == f.Message && last.File == f.File && last.Line+lines == f.Line {
			last.Lines = lines + 1
			return
		}
	}
	if v.enough() == nil {
		v.report.Findings = append(v.report.Findings, f)
	}
}

func (v *verifier) note(format string, args ...any) {
	v.report.Notes = append(v.report.Notes, fmt.Sprintf(format, args...))
}

func (v *verifier) enough() error {
	if len(v.report.Findings) >= maxFindings {
		return errStop
	}
	return nil
}

// record takes a line with the result of checking it.
func (v *verifier) record(text []byte, t trailer, err error) {
	if err != nil {
		v.reject(t, err)
		return
	}
	c := v.chain(t.Chain)
	if slices.ContainsFunc(c.heads, func(h link) bool { return h.seq == t.Seq && h != t.link() }) {
		v.find(v.here(Forked, c.ID), "record %d is not the one that the head or anchor names", t.Seq)
	}
	if t.Seq > c.Last {
		v.advance(c, t)
	} else if !v.late(c, t.Seq) {
		return
	}
	v.report.Records++
	if bytes.Contains(text, []byte(`"action":"`+actionBroken+`"`)) {
		if r := decode(text); r != nil && isBreak(*r) {
			v.find(v.here(Broken, c.ID), "%s", r.Detail)
		}
	}
}

func (v *verifier) reject(stated trailer, err error) {
	damage := Edited
	if errors.Is(err, errUnknown) {
		damage = Unverifiable
	}
	v.find(v.here(damage, ""), "%v", err)
	// A line that stands in its record's place is not also a gap.
	if c := v.chains[stated.Chain]; c != nil && stated.Seq == max(c.Last, c.Expired)+1 {
		c.Last, c.mac = stated.Seq, tag{}
	}
}

func (v *verifier) advance(c *progress, t trailer) {
	switch from := max(c.Last, c.Expired) + 1; {
	case t.Seq > from && (c.Last > 0 || !v.partial):
		c.gaps = append(c.gaps, gap{from, t.Seq - 1, v.file, v.line})
	case t.Seq == c.Last+1 && c.mac != tag{} && c.mac != t.prev():
		v.find(v.here(Forked, c.ID), "record %d follows another record %d than the one before it", t.Seq, c.Last)
	}
	if c.First == 0 {
		c.First = t.Seq
	}
	c.Last, c.mac = t.Seq, t.link().mac
}

// late takes a record that stands after a later one, and reports whether it is new.
func (v *verifier) late(c *progress, seq uint64) bool {
	i := sort.Search(len(c.gaps), func(i int) bool { return c.gaps[i].to >= seq })
	if i == len(c.gaps) || seq < c.gaps[i].from {
		v.repeats++
		if !v.collected {
			v.find(v.here(Reordered, c.ID), "the record is a repeat, or out of place")
		}
		return false
	}
	v.find(v.here(Reordered, c.ID), "the record belongs before %s:%d", c.gaps[i].file, c.gaps[i].line)
	before, after := c.gaps[i], c.gaps[i]
	before.to, after.from, c.First = seq-1, seq+1, min(c.First, seq)
	c.gaps = slices.Replace(c.gaps, i, i+1, slices.DeleteFunc([]gap{before, after}, func(g gap) bool { return g.from > g.to })...)
	return true
}

func (v *verifier) finish() *Report {
	for _, id := range v.order {
		c := v.chains[id]
		if c.Last == 0 && !c.required {
			v.report.Absent = append(v.report.Absent, id)
			continue
		}
		v.report.Chains = append(v.report.Chains, c.Chain)
		for _, g := range c.gaps {
			v.find(Finding{Damage: Removed, Chain: id, File: g.file, Line: g.line}, "%s missing before this line", span(g.from, g.to))
		}
		if end := max(c.Last, c.Expired); end < c.Head {
			v.find(Finding{Damage: Cut, Chain: id}, "%s missing from the end of chain %s", span(end+1, c.Head), id)
		}
		if c.Expired > 0 && c.First != 1 {
			v.note("retention removed chain %s up to record %d", id, c.Expired)
		}
		if c.heads == nil && v.collected {
			v.note("chain %s has no anchor, so records cut from its end would not show", id)
		}
	}
	if v.collected && v.repeats > 0 {
		v.note("%d records were delivered more than once", v.repeats)
	}
	return &v.report
}

func span(from, to uint64) string {
	if from == to {
		return fmt.Sprintf("record %d is", from)
	}
	return fmt.Sprintf("records %d to %d are", from, to)
}
