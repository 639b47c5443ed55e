package envoy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolpin/config"
)

// checkMissing reports a server that the config puts on this proxy, and whose EnvoyFilter has matched nothing.
// Another server's filter would otherwise make the dump look guarded. bare are the routes without toolpin.
func (c *checker) checkMissing(bare []route) {
	for _, name := range slices.Sorted(maps.Keys(c.config.Servers)) {
		s := c.config.Servers[name]
		if s.Workload == nil || c.attached[name] || !c.config.Reachable(s) {
			continue
		}
		if c.guardsNeighbourOf(s.Workload) || slices.ContainsFunc(bare, func(r route) bool { return r.leadsTo(s.Workload) }) {
			c.report("every listener", "workload", fmt.Sprintf("server %q belongs on this proxy, and no route has its filter", name),
				`compare the names, labels and ports in its workload with the cluster's, and apply what "toolpin render istio" prints`)
		}
	}
}

// guardsNeighbourOf reports whether the dump has the filter of a server that shares a workload's waypoint or sidecar.
func (c *checker) guardsNeighbourOf(w *config.Workload) bool {
	for name := range c.attached {
		if s := c.config.Servers[name]; s != nil && s.Workload != nil && shareProxy(w, s.Workload) {
			return true
		}
	}
	return false
}

// shareProxy leaves gateways out, since a dump shows their servers by route.
func shareProxy(a, b *config.Workload) bool {
	switch v, w := a.Waypoint, b.Waypoint; {
	case a.Gateway != nil || b.Gateway != nil:
		return false
	case v != nil && w != nil:
		return v.Name == w.Name && v.Namespace == w.Namespace
	default:
		return v == w && a.Namespace == b.Namespace && maps.Equal(a.Selector, b.Selector)
	}
}

// leadsTo reports whether r is a waypoint's for any port of a workload's Service, or an Istio gateway's that the workload names.
func (r route) leadsTo(w *config.Workload) bool {
	switch {
	case w.Waypoint != nil:
		return r.onWaypoint() && strings.Contains(r.filterChain.get("name").text(), "|"+w.Waypoint.Service+"."+w.Namespace+".svc.")
	case w.Gateway != nil:
		parts := serviceCluster.FindStringSubmatch(r.cluster)
		return slices.Contains(w.Gateway.Routes, r.name) && parts != nil && parts[1] == w.Namespace
	default:
		return false
	}
}
