//go:build full

package mesh

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// resources returns one kind of resource from a config dump, such as dynamicListeners at activeState.listener.
func resources(dump object, list, path string) (all []object) {
	for _, section := range items(dump, "configs") {
		for _, entry := range items(section, list) {
			all = append(all, at(entry, path).(object))
		}
	}
	return all
}

func listenersOf(dump object) []object {
	return resources(dump, "dynamicListeners", "activeState.listener")
}
func routesOf(dump object) []object   { return resources(dump, "dynamicRouteConfigs", "routeConfig") }
func clustersOf(dump object) []object { return resources(dump, "dynamicActiveClusters", "cluster") }
func endpointsOf(dump object) []object {
	return resources(dump, "dynamicEndpointConfigs", "endpointConfig")
}

// trimmed returns a dump without versions, times and tracing, the listeners for traffic that leaves a pod, and the clusters that only those use.
func trimmed(dump object, kind string) object {
	listeners := slices.DeleteFunc(listenersOf(dump), func(l object) bool {
		return strings.HasSuffix(l["name"].(string), "connect_originate") || (kind == "sidecar" && l["trafficDirection"] == "OUTBOUND")
	})
	for _, l := range listeners {
		walk(l, func(o object) { delete(o, "tracing") })
	}
	used := asJSON(listeners) + asJSON(routesOf(dump))
	clusters := slices.DeleteFunc(clustersOf(dump), func(c object) bool { return !strings.Contains(used, asJSON(c["name"])) })
	endpoints := slices.DeleteFunc(endpointsOf(dump), func(e object) bool { return !strings.Contains(asJSON(clusters), asJSON(e["clusterName"])) })
	section := func(list string, all []object, path ...string) object {
		slices.SortFunc(all, func(a, b object) int {
			return strings.Compare(fmt.Sprint(a["name"], a["clusterName"]), fmt.Sprint(b["name"], b["clusterName"]))
		})
		entries := []any{}
		for _, entry := range all {
			delete(entry, "@type")
			for _, key := range slices.Backward(path) {
				entry = object{key: entry}
			}
			entries = append(entries, entry)
		}
		return object{list: entries}
	}
	return object{"configs": []any{
		section("dynamicListeners", listeners, "activeState", "listener"),
		section("dynamicRouteConfigs", routesOf(dump), "routeConfig"),
		section("dynamicActiveClusters", clusters, "cluster"),
		section("dynamicEndpointConfigs", endpoints, "endpointConfig"),
	}}
}

// compact writes YAML in which a short part takes one line, and a repeated one is an alias.
func compact(value any) string {
	const short, worthAnAlias = 160, 100
	written := map[string]*yaml.Node{}
	anchors := 0
	var build func(any) *yaml.Node
	build = func(value any) *yaml.Node {
		text, node := asJSON(value), &yaml.Node{}
		if first := written[text]; first != nil && len(text) > worthAnAlias {
			if first.Anchor == "" {
				anchors++
				first.Anchor = fmt.Sprint("a", anchors)
			}
			return &yaml.Node{Kind: yaml.AliasNode, Value: first.Anchor, Alias: first}
		}
		switch v := value.(type) {
		case object:
			node.Kind = yaml.MappingNode
			for _, key := range slices.Sorted(maps.Keys(v)) {
				node.Content = append(node.Content, build(key), build(v[key]))
			}
		case []any:
			node.Kind = yaml.SequenceNode
			for _, item := range v {
				node.Content = append(node.Content, build(item))
			}
		default:
			must(0, node.Encode(v))
			return node
		}
		if len(text) < short {
			node.Style = yaml.FlowStyle
		}
		written[text] = node
		return node
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	must(0, encoder.Encode(build(value)))
	return out.String()
}
