package envoy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolpin/config"
)

// Confinement says what [Egress] confines besides servers, and with what.
type Confinement struct {
	// Agents are the pods that may reach only registered servers, each as NAMESPACE or NAMESPACE:KEY=VALUE,….
	Agents []string
	// IstioNamespace is where istiod runs. Empty: there is no Istio, and only NetworkPolicy objects are rendered.
	IstioNamespace string
}

// confined is some pods and all that they may connect to.
type confined struct {
	Name, Namespace string
	Selector        config.Labels
	Destinations    []config.Destination // a zero port stands for every port
	// Hosts are the services that the pods' sidecars know, as NAMESPACE/HOST.
	Hosts   []string
	Entries []serviceEntry
	// Ambient pods have no sidecar, and reach the mesh's other pods through its tunnel.
	Ambient bool
}

// serviceEntry makes a destination outside the cluster known to sidecars.
type serviceEntry struct {
	config.Destination
	Name, EntryHost string
}

// egressManifests is all that [Egress] prints objects for.
type egressManifests struct {
	Toolpin        service
	IstioNamespace string
	Confined       []*confined
	// Gated are the servers that must be reached through their gateway alone.
	Gated []guarded
}

// Egress returns the objects that confine each server to its destinations, and agents to registered servers.
func Egress(m Mesh, c Confinement) ([]byte, error) {
	toolpin, servers, err := m.resolve()
	if err != nil {
		return nil, err
	}
	out := egressManifests{Toolpin: toolpin, IstioNamespace: c.IstioNamespace}
	if c.IstioNamespace != "" {
		if err := config.CheckPods(config.Pos{File: "--istio-namespace"}, c.IstioNamespace, nil); err != nil {
			return nil, err
		}
	}
	var problems config.Problems
	for _, s := range servers {
		if s.Destinations == nil {
			problems = append(problems, problem(s.Pos, "list them, write destinations: [] for none, or choose the other servers with --server",
				"server %q declares no destinations", s.Name)...)
		}
		out.addServer(m.Config, s)
	}
	if problems != nil {
		return nil, problems
	}
	for _, agents := range distinct(c.Agents) {
		if err := out.addAgents(m.Config, agents); err != nil {
			return nil, err
		}
	}
	if len(out.Confined) == 0 {
		return nil, m.Config.At("servers").Errorf("no server has a workload, so there is nothing to confine")
	}
	return encodeObjects(out.objects())
}

// pods returns the one entry for some pods, since Istio applies only one Sidecar object to each.
func (out *egressManifests) pods(name, namespace string, selector config.Labels) *confined {
	i := slices.IndexFunc(out.Confined, func(c *confined) bool { return c.Namespace == namespace && maps.Equal(c.Selector, selector) })
	if i < 0 {
		i, out.Confined = len(out.Confined), append(out.Confined, &confined{Name: name, Namespace: namespace, Selector: selector})
	}
	return out.Confined[i]
}

func (out *egressManifests) addServer(c *config.Config, s *config.Server) {
	w, toolpin := s.Workload, out.Toolpin
	pods := out.pods(objectName(s.Name), w.Namespace, w.Selector)
	for _, d := range s.Destinations {
		pods.allow(d)
	}
	if w.Waypoint != nil {
		pods.Ambient = true
		return
	}
	if w.Gateway != nil {
		out.Gated = append(out.Gated, newGuarded(c, s, toolpin))
		return
	}
	// The chart's pods serve on the Service's own port.
	pods.Destinations = append(pods.Destinations, config.Destination{Namespace: toolpin.Namespace, Selector: toolpinPods, Port: int(toolpin.Port)}) //nolint:gosec // A port has 16 bits.
	pods.know(toolpin.Namespace + "/" + toolpin.Host)
}

// toolpinPods are the labels that the chart gives toolpin's pods.
var toolpinPods = config.Labels{"app.kubernetes.io/name": "toolpin"}

// addAgents lets some pods reach every registered server, chosen or not, where its filter runs.
func (out *egressManifests) addAgents(c *config.Config, text string) error {
	namespace, selector, err := parsePods(text)
	if err != nil {
		return err
	}
	pods := out.pods(objectName("agents."+text), namespace, selector)
	// The namespace's own ServiceEntry objects name the agents' model APIs.
	pods.know("./*")
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		switch w := c.Servers[name].Workload; {
		case w == nil || !c.Reachable(c.Servers[name]):
		case w.Gateway != nil:
			pods.allow(config.Destination{Namespace: w.Gateway.Namespace, Selector: w.Gateway.Selector})
		case w.Waypoint != nil:
			pods.allow(config.Destination{Namespace: w.Waypoint.Namespace, Selector: config.Labels{gatewayAPI + "/gateway-name": w.Waypoint.Name}, Port: tunnelPort})
			pods.know(w.Namespace + "/*")
		default:
			pods.allow(config.Destination{Namespace: w.Namespace, Selector: w.Selector, Port: w.Port})
		}
	}
	return nil
}

func parsePods(text string) (namespace string, selector config.Labels, err error) {
	namespace, labels, selects := strings.Cut(text, ":")
	if selects {
		selector = config.Labels{}
		for label := range strings.SplitSeq(labels, ",") {
			key, value, ok := strings.Cut(label, "=")
			if _, repeated := selector[key]; !ok || repeated {
				return "", nil, fmt.Errorf("--agents %q: want NAMESPACE or NAMESPACE:KEY=VALUE,KEY=VALUE, with each key once", text)
			}
			selector[key] = value
		}
	}
	return namespace, selector, config.CheckPods(config.Pos{File: "--agents"}, namespace, selector)
}

func (c *confined) allow(d config.Destination) {
	same := func(e config.Destination) bool {
		return e.Host == d.Host && e.CIDR == d.CIDR && e.Namespace == d.Namespace && e.Port == d.Port && maps.Equal(e.Selector, d.Selector)
	}
	if slices.ContainsFunc(c.Destinations, same) {
		return
	}
	c.Destinations = append(c.Destinations, d)
	if d.Namespace != "" {
		c.know(d.Namespace + "/*")
		return
	}
	// The name follows the destination, so that reordering the list moves no object.
	entry := serviceEntry{d, objectName(fmt.Sprintf("%s %s%s:%d", strings.TrimPrefix(c.Name, filterName+"-"), d.Host, d.CIDR, d.Port)), d.Host}
	if d.Host == "" {
		// Istio wants a host, though it matches this entry by address.
		entry.EntryHost, entry.Protocol = entry.Name+".invalid", "tcp"
	}
	c.Entries = append(c.Entries, entry)
	c.know("./" + entry.EntryHost)
}

func (c *confined) know(host string) { c.Hosts = distinct(append(c.Hosts, host)) }
