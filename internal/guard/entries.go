package guard

import (
	"slices"

	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// entriesOf returns the entries of a list that are worth a look, and removes the others from the reply.
// That bounds the work on a list by limits.pinsPerServer, however many tiny entries it has.
//
// The first entry of each pinned name always counts, so padding hides neither an approved tool nor its drift.
// New names and all the rest have an allowance each.
func (v *Visit) entriesOf(reply *draft, kind pinning.Kind, list strictjson.Value) (entries []strictjson.Value) {
	most, listed := v.Limits.PinsPerServer, list.Len()
	if listed <= most {
		return slices.AppendSeq(make([]strictjson.Value, 0, listed), list.Elements())
	}
	taken, newNames, others := map[string]bool{}, 0, 0
	for entry := range list.Elements() {
		var counts bool
		switch name := pinning.NameOf(kind, entry); {
		case name == "" || taken[name]:
			counts, others = others < most, others+1
		case v.guard.Pins.Pin(pinning.Key{Server: v.name, Kind: kind, Name: name}) != nil:
			counts, taken[name] = true, true
		case newNames < most:
			counts, taken[name], newNames = true, true, newNames+1
		}
		if counts {
			entries = append(entries, entry)
		} else {
			reply.patch.Remove(entry)
		}
	}
	if len(entries) < listed {
		v.reportHidden(kind, &pinning.Sighting{Flag: "limits.pinsPerServer"}, mcp.TooLarge)
	}
	return entries
}
