package envoy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// node is a value in protobuf's JSON form. It is read without the message
// types, because a dump holds extensions that only its own Envoy knows. A
// missing field is an empty node, which reads as the field's zero value.
type node struct{ value any }

func parseTree(text []byte) (node, error) {
	var root node
	// YAML's parser takes several times the memory, and a mesh's dump is large.
	if json.Valid(text) {
		err := json.Unmarshal(text, &root.value)
		return root, err
	}
	err := yaml.Unmarshal(text, &root.value)
	return root, err
}

func (n node) present() bool { return n.value != nil }

// key returns a map's entry.
func (n node) key(name string) node {
	entries, _ := n.value.(map[string]any)
	return node{entries[name]}
}

// get follows a dotted path of snake_case fields, which may be spelled in camelCase.
func (n node) get(path string) node {
	for field := range strings.SplitSeq(path, ".") {
		next := n.key(field)
		if n.present() && !next.present() {
			words := strings.Split(field, "_")
			for i, word := range words[1:] {
				words[i+1] = strings.ToUpper(word[:1]) + word[1:]
			}
			next = n.key(strings.Join(words, ""))
		}
		n = next
	}
	return n
}

// or returns n if it is set, else fallback.
func (n node) or(fallback node) node {
	if n.present() {
		return n
	}
	return fallback
}

// list returns a repeated field. Envoy accepts a lone element in place of a list.
func (n node) list() []node {
	values, ok := n.value.([]any)
	if !ok && n.present() {
		return []node{n}
	}
	nodes := make([]node, len(values))
	for i, value := range values {
		nodes[i] = node{value}
	}
	return nodes
}

// values returns a map's values, in the order of their keys.
func (n node) values() (values []node) {
	entries, _ := n.value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		values = append(values, node{entries[key]})
	}
	return values
}

func (n node) text() string {
	if !n.present() {
		return ""
	}
	return fmt.Sprint(n.value)
}

// has reports whether a list holds the string.
func (n node) has(text string) bool {
	return slices.ContainsFunc(n.list(), func(item node) bool { return item.text() == text })
}

// mentions reports whether the string is anywhere in a tree.
func (n node) mentions(text string) bool {
	children := n.values()
	if _, isList := n.value.([]any); isList {
		children = n.list()
	}
	return n.value == any(text) || slices.ContainsFunc(children, func(child node) bool { return child.mentions(text) })
}

// scalar opens a wrapper type that is written out as a message.
func (n node) scalar() string { return n.key("value").or(n).text() }

func (n node) isTrue() bool { return strings.EqualFold(n.scalar(), "true") }

func (n node) number(unset int) int {
	value, err := strconv.ParseFloat(n.scalar(), 64)
	if err != nil {
		return unset
	}
	return int(min(value, 1<<53))
}

func (n node) duration(unset time.Duration) time.Duration {
	if !n.present() {
		return unset
	}
	if d, err := time.ParseDuration(n.text()); err == nil {
		return d
	}
	return time.Duration(n.get("seconds").number(0))*time.Second + time.Duration(n.get("nanos").number(0))
}

// enum returns the name of a value, given the names in the order of their numbers.
func (n node) enum(names ...string) string {
	if !n.present() {
		return names[0]
	}
	if i := n.number(-1); i >= 0 && i < len(names) {
		return names[i]
	}
	return strings.ToUpper(n.text())
}

// unpack returns the message in an Any, or in a TypedStruct in an Any, if its type has the given name.
func (n node) unpack(name string) node {
	kind := n.key("@type").text()
	if strings.HasSuffix(kind, ".TypedStruct") {
		kind, n = n.get("type_url").text(), n.get("value").or(node{map[string]any{}})
	}
	if !strings.HasSuffix(kind, "."+name) {
		return node{}
	}
	return n
}
