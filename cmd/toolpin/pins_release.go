package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"toolpin/internal/admin"
	"toolpin/internal/policy"
	"toolpin/internal/scan"
	"toolpin/pinning"
)

// A release prints all that awaits review on a server.
type release struct {
	admin.ServerReview
	// reviews finds a member's review, and versions counts those of each name.
	reviews  map[admin.PinVersion]*admin.Review
	versions map[pinning.Key]int
	// destroyers holds the new definitions that say that they are destructive.
	destroyers map[pinning.Digest]bool
}

func newRelease(all admin.ServerReview) *release {
	r := &release{all, map[admin.PinVersion]*admin.Review{}, map[pinning.Key]int{}, map[pinning.Digest]bool{}}
	for i := range all.Reviews {
		review := &all.Reviews[i]
		r.reviews[admin.PinVersion{Key: review.Key, Digest: review.To}] = review
		r.versions[review.Key]++
	}
	for _, gain := range all.Summary.Gains {
		for _, m := range gain.Members {
			r.destroyers[m.Digest] = r.destroyers[m.Digest] || gain.Power == admin.NewDestroyer
		}
	}
	return r
}

func (r *release) key(m admin.Member) pinning.Key {
	return pinning.Key{Server: r.Server, Kind: m.Kind, Name: m.Name}
}

func (r *release) show(p *page, cmd *cobra.Command, style *diffStyle) {
	p.line("%s awaiting review on %s", count(len(r.Reviews), "definition"), r.Server)
	r.showSummary(p)
	if len(r.Reviews) == 0 {
		return
	}
	p.line("")
	if style.unified {
		style.showAll(p, r.Reviews)
	} else {
		r.showSections(p)
		p.line("")
	}
	r.showCommands(p, cmd)
}

func (r *release) showSummary(p *page) {
	row := func(label, text string) {
		if text != "" {
			showRow(p, "  "+label, text)
		}
	}
	var renames []string
	for _, m := range r.Summary.Renamed {
		renames = append(renames, spelt(m.Was)+" → "+r.name(m))
	}
	row("new", r.names(r.Summary.New))
	row("renamed", strings.Join(renames, ", "))
	row("gone", r.names(r.Summary.Gone))
	row("changed", r.names(r.Summary.Changed))
	if len(r.Summary.Unserved) > 0 {
		row("left out", "no longer served: "+r.names(r.Summary.Unserved))
	}
	var gained []string
	for i, gain := range r.Summary.Gains {
		gained = append(gained, string(gain.Power))
		if next := r.Summary.Gains[i+1:]; len(next) == 0 || !slices.Equal(next[0].Members, gain.Members) {
			row("power", strings.Join(gained, ", ")+": "+r.some(gain.Members))
			gained = nil
		}
	}
	var suspect []admin.Member
	for _, review := range r.Reviews {
		if len(withoutAdvice(review.Findings)) > 0 {
			suspect = append(suspect, admin.Member{Kind: review.Kind, Name: review.Name, Digest: review.To})
		}
	}
	if suspect != nil {
		row("warning", "signs of poisoning: "+r.names(suspect))
	}
	for _, u := range r.Unmatched {
		row("config", fmt.Sprintf("%s %s", u.Mention, u.Fault()))
	}
	for _, review := range r.Reviews {
		for _, fault := range review.Undeclared {
			row("config", "on "+spelt(review.Name)+", "+fault)
		}
	}
}

// spelt quotes a server's name for a tool if it could pass for several, or for toolpin's own words.
func spelt(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%q", name)
}

// name tells a member from every other in the release.
func (r *release) name(m admin.Member) string {
	name := spelt(m.Name)
	switch {
	case m.Kind == pinning.Instructions:
		name = "the instructions"
	case m.Kind != pinning.Tool:
		name = string(m.Kind) + " " + name
	}
	if r.versions[r.key(m)] > 1 {
		name += " at " + abbreviate(m.Digest)
	}
	if m.Argument != "" {
		name += " (argument " + spelt(m.Argument) + ")"
	}
	return name
}

func (r *release) names(members []admin.Member) string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = r.name(m)
	}
	return strings.Join(names, ", ")
}

// some names members in the fewest words: one by one, or as lists of the summary with their exceptions.
func (r *release) some(members []admin.Member) string {
	shortest, s := r.names(members), &r.Summary
	if len(members) <= 3 || slices.ContainsFunc(members, func(m admin.Member) bool { return m.Argument != "" }) {
		return shortest
	}
	among := map[admin.Member]bool{}
	for _, m := range members {
		among[m] = true
	}
	for _, sort := range []struct {
		label string
		lists [][]admin.Member
	}{
		{"changed", [][]admin.Member{s.Changed}}, {"renamed", [][]admin.Member{s.Renamed}}, {"new", [][]admin.Member{s.New}},
		{"renamed or changed", [][]admin.Member{s.Renamed, s.Changed}}, {"new, renamed or changed", [][]admin.Member{s.New, s.Renamed, s.Changed}},
	} {
		var size int
		for _, list := range sort.lists {
			size += len(list)
		}
		if size >= 2*len(members) {
			continue
		}
		others := slices.DeleteFunc(slices.Concat(sort.lists...), func(m admin.Member) bool { return among[m] })
		text := "all that are " + sort.label
		if len(others) > 0 {
			text += ", except " + r.names(others)
		}
		if coversAll := size-len(others) == len(members); coversAll && len(text) < len(shortest) {
			shortest = text
		}
	}
	return shortest
}

// showSections keeps short new titles for one list at the end, since a release often gives one to every tool.
func (r *release) showSections(p *page) {
	var titles []string
	for _, s := range r.Sections {
		if len(s.Members) > 1 {
			r.showSection(p, s)
			continue
		}
		review := r.reviewOf(s.Members[0])
		if !review.Unserved && len(withoutAdvice(review.Findings)) == 0 {
			s.Changes = slices.DeleteFunc(slices.Clone(s.Changes), func(c admin.Change) bool {
				if isNewTitle(c) {
					titles = append(titles, r.name(s.Members[0])+" "+quoted(c.After))
				}
				return isNewTitle(c)
			})
		}
		if len(s.Changes)+len(s.Findings) > 0 || review.HasNotes() {
			r.showSection(p, s)
		}
	}
	if titles != nil {
		showRow(p, "new titles", strings.Join(titles, ", "))
	}
}

func isNewTitle(c admin.Change) bool {
	isTitle := c.Class == pinning.Text && (c.Path == "title" || c.Path == "annotations.title")
	return isTitle && c.Before == "" && len(c.After) <= 60 && !strings.Contains(c.After, "\n")
}

func (r *release) reviewOf(m admin.Member) *admin.Review {
	return r.reviews[admin.PinVersion{Key: r.key(m), Digest: m.Digest}]
}

func (r *release) showSection(p *page, s admin.Section) {
	var review *admin.Review
	if len(s.Members) == 1 {
		review = r.reviewOf(s.Members[0])
		r.showHeading(p, review)
	} else {
		showRow(p, fmt.Sprintf("%d of them: ", len(s.Members)), r.some(s.Members))
	}
	showScan(p, withoutAdvice(s.Findings))
	var hints []string
	for _, c := range s.Changes {
		if c.Class == pinning.Hints {
			hints = append(hints, c.Sentence)
		}
	}
	if hints != nil {
		showRow(p, "  "+string(pinning.Hints), strings.Join(hints, "; "))
	}
	for _, c := range s.Changes {
		if c.Class != pinning.Hints {
			showBriefly(p, c)
		}
	}
	for _, f := range s.Findings {
		if what := f.Takes(); what != "" {
			showRow(p, "  power", fmt.Sprintf("argument %s takes %s", spelt(path.Base(f.Path)), what))
		} else if f.Severity == scan.Info {
			showRow(p, "  "+string(f.Severity), f.Message)
		}
	}
	if review != nil && !review.Unserved {
		showVaries(p, &review.Diff)
	}
	if review != nil && review.IsCut() {
		p.block("\n" + review.Unified)
	}
}

func (r *release) showHeading(p *page, review *admin.Review) {
	heading := fmt.Sprintf("%s is %s", titled(review.Key), review.State)
	if o := review.Origin; o != nil && !o.Listed {
		heading += ", likely renamed from " + spelt(o.Name)
		if o.Unapproved {
			heading += ", which is not approved"
		}
	}
	if r.destroyers[review.To] {
		heading += ", and says that it is destructive"
	}
	p.line("%s", heading)
	if review.Unserved || review.Flag != "" || r.versions[review.Key] > 1 {
		p.line("digest: %s", review.To)
	}
	showNotes(p, review)
}

// showNotes writes what a reviewer must know beside a definition's changes.
func showNotes(p *page, r *admin.Review) {
	if r.Flag != "" {
		p.line("  toolpin does not hold this definition (%s), so it can only be rejected", r.Flag)
	}
	if r.Unserved {
		p.line("  This definition is no longer served, so --all does not approve it.")
	}
	for _, fault := range r.Undeclared {
		showRow(p, "  config", fault)
	}
	if r.Origin == nil {
		return
	}
	if r.Origin.IsEscaped() {
		showRow(p, "  frees", "approval "+freeing(r.Origin))
	}
	for _, m := range r.Origin.Settings {
		if !m.Restricts() {
			showRow(p, "  config", fmt.Sprintf("the %s does not cover it", m))
		}
	}
}

// freeing says what a tool escapes under its new name.
func freeing(origin *admin.Origin) string {
	settings := make([]string, len(origin.Frees))
	for i, m := range origin.Frees {
		settings[i] = "the " + m.String()
	}
	text := "frees it from " + strings.Join(settings, " and ")
	if origin.Listed {
		return text + ", since it looks like a copy of " + spelt(origin.Name)
	}
	return text
}

func (r *release) showCommands(p *page, cmd *cobra.Command) {
	if r.Image != "" {
		p.line("An approval is for the image %s", r.Image)
	}
	verbs := "approve"
	if slices.ContainsFunc(r.Reviews, func(r admin.Review) bool { return !r.SetupOnly }) {
		verbs += "|reject"
	}
	var except []string
	for _, review := range r.Reviews {
		if review.Origin.IsEscaped() {
			except = append(except, "--except", review.Name)
		}
	}
	if except != nil {
		p.line("Approving all frees a tool from its settings. Correct the config first, or add: %s", commandLine(except))
	}
	words := append([]string{r.Server, "--all", "--digest", string(r.Digest)}, givenFlags(cmd, "state", "admin")...)
	p.line("To decide on them all: toolpin pins %s %s", verbs, commandLine(words))
}

// warnOfUnmatched prints on standard error the restrictions that hold no tool back.
func warnOfUnmatched(cmd *cobra.Command, unmatched []policy.Unmatched) {
	var p page
	for _, u := range unmatched {
		if u.Restricts() {
			p.line("warning: on %s, %s %s", commas(u.Servers), u.Mention, u.Fault())
		}
	}
	cmd.PrintErr(p.String())
}
