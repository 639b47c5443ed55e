package admin

import (
	"fmt"
	"slices"
	"strings"

	"toolpin/internal/policy"
	"toolpin/pinning"
)

// unlisted is the state shown for a name in a setting that has no pin.
const unlisted pinning.State = "unlisted"

// unmatched returns the settings that match nothing served, on one server or on all.
func (r *request) unmatched(f PinFilter) []policy.Unmatched {
	cfg, served := r.Snapshot().Config, r.Served()
	mentions := slices.DeleteFunc(r.Mentions(), func(m policy.Mention) bool { return f.Server != "" && !m.Servers.Match(f.Server) })
	unmatched := append([]policy.Unmatched{}, served.Unmatched(cfg, mentions)...)
	served.Suggest(cfg, unmatched)
	return unmatched
}

// withUnmatched flags each unmatched setting on the row of its name, and adds that row if there is none.
func withUnmatched(r *request, pins []Pin, f PinFilter) []Pin {
	rows := map[pinning.Key]int{}
	for i := range pins {
		rows[pins[i].Key] = i
	}
	for _, u := range r.unmatched(f) {
		var servers []string
		for _, server := range u.Servers {
			servers = append(servers, string(server))
		}
		key := pinning.Key{Server: strings.Join(servers, ","), Kind: pinning.Kind(u.Kind), Name: string(u.Name)}
		if _, shown := rows[key]; !shown {
			if f.State != "" {
				continue
			}
			rows[key], pins = len(pins), append(pins, Pin{Key: key, State: unlisted, Approved: []pinning.Digest{}})
		}
		row := &pins[rows[key]]
		row.Unmatched = append(row.Unmatched, u)
		row.Flags = append(row.Flags, fmt.Sprintf("%s (%s) %s", u.What, u.Where, u.Fault()))
	}
	return pins
}
