package envoy

import (
	"fmt"
	"strings"

	"toolpin/config"
)

func (out *egressManifests) objects() (objects []mapping) {
	for _, pods := range out.Confined {
		objects = append(objects, pods.egressPolicy(out.IstioNamespace))
		if out.IstioNamespace == "" || pods.Ambient {
			continue
		}
		objects = append(objects, pods.sidecar())
		for _, entry := range pods.Entries {
			objects = append(objects, entry.object(pods.Namespace))
		}
	}
	for _, server := range out.Gated {
		objects = append(objects, server.ingressPolicy(out.Toolpin))
	}
	return objects
}

func (c *confined) egressPolicy(istioNamespace string) mapping {
	rules := list{mapping{
		{"to", list{peer("kube-system", config.Labels{"k8s-app": "kube-dns"})}},
		{"ports", inlineList{policyPort("UDP", 53), policyPort("TCP", 53)}},
	}}
	if istioNamespace != "" && !c.Ambient {
		rules = append(rules, egressRule(config.Destination{Namespace: istioNamespace, Selector: config.Labels{"app": "istiod"}, Port: 15012}))
	}
	for _, d := range c.Destinations {
		rules = append(rules, egressRule(d))
		if c.Ambient && d.Namespace != "" {
			d.Port = tunnelPort
			rules = append(rules, egressRule(d))
		}
	}
	return object("networking.k8s.io/v1", "NetworkPolicy", placed(c.Namespace, c.Name), mapping{
		{"podSelector", matchLabels(c.Selector)},
		{"policyTypes", inlineList{"Egress"}},
		{"egress", rules},
	})
}

func egressRule(d config.Destination) mapping {
	return mapping{{"to", peers(d)}, {"ports", when(d.Port != 0, inlineList{policyPort("TCP", d.Port)})}}
}

func peers(d config.Destination) list {
	switch {
	case d.Namespace != "":
		return list{peer(d.Namespace, d.Selector)}
	case d.CIDR != "":
		return list{mapping{{"ipBlock", inline{{"cidr", quoted(d.CIDR)}}}}}
	default:
		return list{
			note(d.Host + ": a NetworkPolicy knows no names, so this is every public address."),
			mapping{{"ipBlock", mapping{
				{"cidr", "0.0.0.0/0"},
				{"except", inlineList{"10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"}},
			}}},
			mapping{{"ipBlock", inline{{"cidr", "2000::/3"}}}},
		}
	}
}

func (g guarded) ingressPolicy(toolpin service) mapping {
	return noted("The filter runs in the gateway, so nobody else may reach the server.",
		object("networking.k8s.io/v1", "NetworkPolicy", placed(g.Namespace, g.Name+".ingress"), mapping{
			{"podSelector", matchLabels(g.Selector)},
			{"policyTypes", inlineList{"Ingress"}},
			{"ingress", list{mapping{
				{"from", list{peer(g.Gateway.Namespace, g.Gateway.Selector), when(g.Synced, peer(toolpin.Namespace, toolpinPods))}},
				{"ports", inlineList{policyPort("TCP", g.Port)}},
			}}},
		}))
}

func peer(namespace string, selector config.Labels) mapping {
	return mapping{
		{"namespaceSelector", matchLabels(config.Labels{"kubernetes.io/metadata.name": namespace})},
		{"podSelector", matchLabels(selector)},
	}
}

func matchLabels(selector config.Labels) inline { return inline{{"matchLabels", labels(selector)}} }

func policyPort(protocol string, port int) inline {
	return inline{{"protocol", protocol}, {"port", port}}
}

func (c *confined) sidecar() mapping {
	hosts := list{when(len(c.Hosts) == 0, quoted("~/*"))} // Istio's word for no host at all
	for _, host := range c.Hosts {
		hosts = append(hosts, quoted(host))
	}
	return object("networking.istio.io/v1", "Sidecar", placed(c.Namespace, c.Name), mapping{
		{"workloadSelector", when(len(c.Selector) > 0, mapping{{"labels", labels(c.Selector)}})},
		{"outboundTrafficPolicy", inline{{"mode", "REGISTRY_ONLY"}}},
		{"egress", list{mapping{{"hosts", hosts}}}},
	})
}

func (e serviceEntry) object(namespace string) mapping {
	spec := mapping{{"hosts", inlineList{quoted(e.EntryHost)}}, {"exportTo", inlineList{"."}}, {"location", "MESH_EXTERNAL"}}
	if e.Host != "" {
		spec = append(spec, note("The sidecar looks the name up itself, whatever address the server dialled."), field{"resolution", "DNS"})
	} else {
		spec = append(spec, field{"resolution", "NONE"}, field{"addresses", inlineList{quoted(e.CIDR)}})
	}
	port := inline{{"name", fmt.Sprintf("%s-%d", e.Protocol, e.Port)}, {"number", e.Port}, {"protocol", strings.ToUpper(e.Protocol)}}
	return object("networking.istio.io/v1", "ServiceEntry", placed(namespace, e.Name), append(spec, field{"ports", list{port}}))
}
