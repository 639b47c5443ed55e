package envoy

import (
	"fmt"

	"toolpin/config"
)

// Finding is one setting that weakens toolpin or breaks good traffic. Names from
// the dump are quoted, so every field is safe to print.
type Finding struct {
	Where   string `json:"where"`
	Setting string `json:"setting"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s: %s: %s\nfix: %s", f.Where, f.Setting, f.Problem, f.Fix)
}

// Resolver returns the server that toolpin's config selects for an
// x-toolpin-server value, a route name and a cluster name. Any may be empty.
type Resolver = func(name, route, cluster string) (server string, observe, registered bool)

// CheckDump reports the unsafe settings in the output of Envoy's /config_dump,
// or in a bootstrap in YAML or JSON.
func CheckDump(text []byte, limits config.Limits, resolve Resolver) ([]Finding, error) {
	d, err := readDump(text)
	if err != nil {
		return nil, err
	}
	c := checker{
		limits: limits, want: newSettings("", false, limits), resolve: resolve,
		seen: map[Finding]bool{}, guarded: map[string]string{},
	}
	var bare []route
	for _, chain := range d.chains() {
		c.checkVisible(chain)
		for _, r := range chain.forwardingRoutes() {
			if !c.checkGuarded(r) {
				bare = append(bare, r)
			}
		}
	}
	for _, r := range bare {
		c.checkBare(r)
	}
	if len(c.findings) == 0 && len(c.guarded) == 0 {
		c.report("every listener", "http_filters", "no route passes through toolpin",
			`add the ext_proc filter that "toolpin render envoy" prints, with "toolpin" in its name`)
	}
	return c.findings, nil
}

type checker struct {
	limits  config.Limits
	want    settings
	resolve Resolver

	findings []Finding
	seen     map[Finding]bool  // a filter's fault is met once for each of its routes
	guarded  map[string]string // the server behind each cluster that has a route through toolpin
}

func (c *checker) report(where, setting, problem, fix string) {
	if f := (Finding{where, setting, problem, fix}); !c.seen[f] {
		c.seen[f] = true
		c.findings = append(c.findings, f)
	}
}

// checkVisible reports routes that may lead around toolpin but cannot be read.
func (c *checker) checkVisible(ch *chain) {
	hidden := !ch.table.present()
	for _, host := range ch.table.get("virtual_hosts").list() {
		hidden = hidden || host.get("matcher").present()
	}
	for _, f := range ch.filters {
		if hidden && (route{chain: ch}).attach(f).isToolpin() {
			c.report(ch.where, "route_config", "some routes cannot be checked: they are missing, scoped or in a matcher tree",
				"check the whole /config_dump of a running Envoy, with plain or RDS routes")
		}
	}
}

// checkGuarded checks a route that passes through toolpin, and reports whether r is one.
func (c *checker) checkGuarded(r route) (guarded bool) {
	for _, f := range r.filters {
		a := r.attach(f)
		if a.disabled || !a.isToolpin() {
			continue
		}
		guarded = true
		server, observe := c.checkServer(r, a)
		if c.guarded[r.cluster] == "" {
			c.guarded[r.cluster] = server
		}
		c.checkFilter(a, observe)
		c.checkModes(a, observe)
		c.checkOverride(a)
		c.checkHeaderRules(a)
		c.checkIdentity(r, a)
		c.checkRepeats(r)
		c.checkTimeouts(r)
		c.checkBuffers(r, a)
	}
	return guarded
}

// checkServer returns the registered server that toolpin takes r's traffic for, if any.
func (c *checker) checkServer(r route, a attachment) (server string, observe bool) {
	server, observe, registered := c.resolve(a.server, a.attribute(routeAttribute, r.name), a.attribute(clusterAttribute, r.cluster))
	if registered {
		return server, observe
	}
	problem := "the route names no registered server, so toolpin denies its calls"
	if a.server != "" {
		problem = fmt.Sprintf("server %q is not registered, so toolpin denies its calls", a.server)
	}
	if matching, _, wouldMatch := c.resolve(a.server, r.name, r.cluster); wouldMatch {
		c.report(a.where, "request_attributes", fmt.Sprintf("toolpin is not sent the name that server %q matches on", matching),
			"add "+routeAttribute+" and "+clusterAttribute)
	} else {
		c.report(r.where, serverKey, problem,
			"register the server and name it in the filter's gRPC metadata, or disable the filter if the route is not MCP")
	}
	return "", observe
}

// checkBare reports a route that skips toolpin on its way to an MCP server.
func (c *checker) checkBare(r route) {
	setting, fix, name := "http_filters", "add toolpin's filter to this listener, or remove the route", ""
	for _, f := range r.filters {
		if a := r.attach(f); a.isToolpin() {
			setting, fix = "disabled", "enable toolpin's filter on this route; requests without a body pass it anyway"
			// A filter that is off by default lends its server's name only to the routes that turn it on.
			if !f.off && !sendsNothing(f.config.get("processing_mode")) {
				name = a.server
			}
		}
	}
	server, _, registered := c.resolve(name, r.name, r.cluster)
	if !registered {
		server = c.guarded[r.cluster]
	}
	if registered || (server != "" && r.cluster != "") {
		c.report(r.where, setting, fmt.Sprintf("the route reaches server %q without toolpin", server), fix)
	}
}
