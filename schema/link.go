package schema

import (
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

var errCycle = errors.New("a $ref cycle applies the schema to the same value without end")

// linker turns the library's compiled form into nodes, which keep no part of it alive.
type linker struct {
	opts     Options
	standIns standIns
	// prepared is the text that the library compiled.
	prepared *resolver
	nodes    map[*jsonschema.Schema]*node
	// compiled lists the keys of nodes in the order in which they were met.
	compiled     []*jsonschema.Schema
	inMetaschema bool
	// saysNullable spares most schemas a look at each subschema's text.
	saysNullable bool
	dynamicRefs  []dynamicRef
	patterns     map[string]*pattern
	// patternExpansion is what the patterns so far count towards the expansion limit.
	patternExpansion int
	// bytes is about how much memory all that was linked takes.
	bytes int
}

// link takes the root first, then the subschemas that only dynamic references reach.
func link(compiled []*jsonschema.Schema, prepared strictjson.Value, standIns standIns, opts Options) *Schema {
	l := linker{opts: opts, standIns: standIns, prepared: newResolver(prepared), nodes: map[*jsonschema.Schema]*node{}, patterns: map[string]*pattern{}}
	l.saysNullable = strings.Contains(prepared.Raw(), `"nullable":true`)
	root := linkEach(compiled, l.link)[0]
	if len(l.dynamicRefs) > 0 {
		l.linkAnchors()
	}
	for _, s := range l.compiled {
		if n := l.nodes[s]; !n.isTypeOnly() {
			l.measure(n)
			l.bytes += 112 + 16*cap(n.rules) + 48*len(n.rules) + 12*cap(n.inPlace)
		}
	}
	return &Schema{opts: opts, root: root, bytes: 64 + l.bytes}
}

func linkEach(compiled []*jsonschema.Schema, link func(*jsonschema.Schema) *node) []*node {
	nodes := make([]*node, len(compiled))
	for i, s := range compiled {
		nodes[i] = link(s)
	}
	return nodes
}

// link can return a node that is still being filled in, where references form a cycle.
func (l *linker) link(s *jsonschema.Schema) *node {
	if n := l.nodes[s]; n != nil || s == nil {
		return n
	}
	if !l.inMetaschema && slices.Contains(metaschemas(), s) {
		l.inMetaschema = true
		defer func() { l.inMetaschema = false }()
	}
	l.compiled = append(l.compiled, s)
	n := &node{types: typesOf(s), forbidsAll: s.Always != nil && !*s.Always, inMetaschema: l.inMetaschema}
	if l.saysNullable {
		text, _ := l.locate(s)
		n.nullable = text.Get("nullable").IsTrue()
	}
	if n.nullable && n.types != 0 {
		n.types |= typeNull
	}
	l.nodes[s] = n
	n.addCounts(s)
	mentioned := l.linkRequirements(n, s)
	l.linkInPlace(n, s)
	n.firstContentRule = len(n.rules)
	l.linkChoice(n, s.Constant)
	l.linkChoice(n, s.Enum)
	l.linkText(n, s)
	l.linkBounds(n, s)
	l.linkObject(n, s, mentioned)
	l.linkArray(n, s)
	if len(n.rules) == 0 && !n.forbidsAll {
		l.nodes[s] = &typeOnly[n.types]
	}
	return l.nodes[s]
}

// addBytesOf counts strings that a node holds on to.
func (l *linker) addBytesOf(texts ...string) {
	for _, text := range texts {
		l.bytes += 24 + len(text)
	}
}

// linkAdditional reads a field in which the library keeps nothing, a boolean or a schema.
func (l *linker) linkAdditional(field any) *node {
	switch field {
	case true:
		return &typeOnly[0]
	case false:
		return nothingMore
	}
	s, _ := field.(*jsonschema.Schema)
	return l.link(s)
}

// measure sets and returns the expansion of n, and refuses one that is endless or past the limit.
func (l *linker) measure(n *node) expansion {
	total, measuring := expansion{subschemas: 1, depth: 1}, expansion{subschemas: -1}
	switch {
	case len(n.inPlace) == 0:
		return total
	case n.expansion == measuring:
		refuse(errCycle)
	case n.expansion.subschemas > 0:
		return n.expansion
	}
	n.expansion = measuring
	for _, next := range n.inPlace {
		inner := l.measure(next)
		total = expansion{total.subschemas + inner.subschemas, max(total.depth, inner.depth+1)}
	}
	if total.subschemas > l.opts.Expansion/total.depthFactor() {
		refuseExpansion("the schema applies too many subschemas to one value", l.opts)
	}
	n.expansion = total
	return total
}
