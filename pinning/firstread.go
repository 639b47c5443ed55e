package pinning

import (
	"slices"

	"toolpin/internal/strictjson"
)

// onFirstRead is the reason of an approval that first-use trust gives outside the baseline's own listing.
const onFirstRead = "on its first read"

// opensBaseline reports whether the version shows that the baseline of its kind was opened.
func (v *Version) opensBaseline() bool { return v.isFirstUse() && v.Decision.Reason != onFirstRead }

// adoptsLate reports whether first-use trust covers a skill or an app that the baseline's listing
// could not show, or not whole. Hosts fetch those only when they need them.
func (o *observer) adoptsLate(s *Sighting, view *Pin) bool {
	counts := o.FromSync || (o.Requested || o.Fetched) && !o.settings.Synced[o.Server]
	if !o.Kind.HasFiles() || !o.grants || !o.FirstUse || !counts || o.settings.Lock.names(o.Server) {
		return false
	}
	unruled := view == nil || view.isOnlyPending()
	switch {
	case o.Kind == Skill:
		return unruled && view.Obstacle() != hiddenInFile && o.Fetched && o.awaitsBaseline(Skill)
	case unruled:
		catalog := o.catalog()
		return catalog.vouched[s.Name] || o.awaitsBaseline(Tool) && o.awaitsBaseline(App) && !catalog.HasApp(s.Name)
	default:
		return o.onlyFillsIn(s, view)
	}
}

func (o *observer) awaitsBaseline(kind Kind) bool {
	b := o.baselines[scope{o.Server, kind}]
	return b.Opened.IsZero() || b.isOpen(o.now)
}

// onlyFillsIn reports whether an app that the baseline approved differs only in a part that was never seen.
// Its entry in a list must come with the baseline, or a server could add a policy to an app that had none.
func (o *observer) onlyFillsIn(s *Sighting, view *Pin) bool {
	others := slices.DeleteFunc(slices.Clone(view.Versions), func(v Version) bool { return v.Digest == s.Digest })
	if view.Revoked || !view.NewSetup.IsZero() || slices.ContainsFunc(others, func(v Version) bool { return !v.isFirstUse() }) {
		return false
	}
	for _, part := range appParts {
		seen := s.Entry.Get(part)
		known := slices.ContainsFunc(others, func(v Version) bool { return v.Parse().Get(part).Exists() })
		same := slices.ContainsFunc(others, func(v Version) bool { return sameJSON(v.Parse().Get(part), seen) })
		if seen.Exists() && !same && (known || part == listedKey && !o.adopts) {
			return false
		}
	}
	return true
}

// outgrown returns the version that awaits review, if the entry has all of its changes. A change to a skill
// or an app is seen one part at a time, and a reviewer needs only the sum.
func (o *observer) outgrown(s *Sighting, view *Pin) Digest {
	if view == nil || !o.Kind.HasFiles() || view.Served == s.Digest || !view.Version(view.Served).IsReviewable() {
		return ""
	}
	var approved map[string]string
	if v := view.last((*Version).isReviewed); v != nil {
		approved = partsOf(o.Kind, v.Parse())
	}
	earlier, later := partsOf(o.Kind, view.Version(view.Served).Parse()), partsOf(o.Kind, s.Entry)
	for name, part := range earlier {
		if part != approved[name] && part != later[name] {
			return ""
		}
	}
	return view.Served
}

// partsOf returns a definition's members in canonical form, and each file of a skill by itself.
func partsOf(kind Kind, definition strictjson.Value) map[string]string {
	parts, definition := map[string]string{}, canonical(kind, definition)
	for key, member := range definition.Members() {
		parts["/"+key] = member.Raw()
	}
	if kind == Skill {
		delete(parts, "/resources")
		for _, f := range FilesOf(kind, definition) {
			parts["file "+f.URI] = f.Digest
		}
	}
	return parts
}
