package admin

import (
	"cmp"
	"fmt"
	"slices"

	"toolpin/internal/scan"
)

// Section holds the changes and findings that just its members have. A definition's are those of every section that it is in.
type Section struct {
	Members  []Member       `json:"members"`
	Changes  []Change       `json:"changes"`
	Findings []scan.Finding `json:"findings"`

	risk rank
}

// sharing keeps who has each item, in the order in which the items first come.
type sharing[K comparable, T any] struct {
	places map[K]int
	items  []T
	owners [][]int
}

func (s *sharing[K, T]) add(key K, item T, owner int) {
	at, known := s.places[key]
	if !known {
		at = len(s.items)
		s.places[key], s.items, s.owners = at, append(s.items, item), append(s.owners, nil)
	}
	if owners := s.owners[at]; len(owners) == 0 || owners[len(owners)-1] != owner {
		s.owners[at] = append(owners, owner)
	}
}

// A shareKey is equal for what two definitions have in common. alone keeps that of a definition from all others.
type shareKey struct {
	what  [4]string
	alone *entry
}

// sectionsOf groups what repeats, and puts the riskiest first.
func sectionsOf(entries []*entry) []Section {
	changes, findings := sharing[shareKey, Change]{places: map[shareKey]int{}}, sharing[shareKey, scan.Finding]{places: map[shareKey]int{}}
	sections, places := []Section{}, map[string]int{}
	sectionOf := func(owners []int) *Section {
		key := fmt.Sprint(owners)
		if _, known := places[key]; !known {
			s := Section{Changes: []Change{}, Findings: []scan.Finding{}}
			for _, owner := range owners {
				s.Members = append(s.Members, entries[owner].member())
			}
			if len(owners) == 1 {
				s.risk = entries[owners[0]].risk
			}
			places[key], sections = len(sections), append(sections, s)
		}
		return &sections[places[key]]
	}
	for i, e := range entries {
		var alone *entry
		if e.Unserved || e.IsCut() {
			alone = e
		}
		for _, c := range e.changes {
			changes.add(shareKey{[4]string{c.Path, c.Sentence, c.Before, c.After}, alone}, c, i)
		}
		for _, f := range e.findings {
			findings.add(shareKey{[4]string{f.Rule, f.Path, f.Message, f.Excerpt}, alone}, f, i)
		}
		if e.HasNotes() {
			sectionOf([]int{i})
		}
	}
	for i, c := range changes.items {
		s := sectionOf(changes.owners[i])
		s.Changes = append(s.Changes, c)
	}
	for i, f := range findings.items {
		s := sectionOf(findings.owners[i])
		s.Findings = append(s.Findings, f)
	}
	for i := range sections {
		s := &sections[i]
		s.risk = max(s.risk, riskOf(s.Changes, s.Findings))
	}
	slices.SortStableFunc(sections, func(a, b Section) int {
		return cmp.Or(cmp.Compare(b.risk, a.risk), cmp.Compare(len(b.Members), len(a.Members)))
	})
	return sections
}
