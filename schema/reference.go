package schema

import (
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// anchors holds the $dynamicAnchors of one resource, or one $recursiveAnchor.
type anchors map[string]*node

// recursiveAnchor is a name that no $dynamicAnchor can have.
const recursiveAnchor = "$recursiveAnchor"

// A dynamicRef leads to the outermost subschema with its anchor in the dynamic scope, or else to its target.
type dynamicRef struct {
	from, target *node
	anchor       string
}

// linkReference takes "" as the anchor of a static reference.
func (l *linker) linkReference(n, target *node, anchor string) {
	switch {
	case anchor != "":
		ref := dynamicRef{n, target, anchor}
		l.dynamicRefs = append(l.dynamicRefs, ref)
		n.add(anyKind, ref.check)
	case target != nil:
		n.add(anyKind, func(e evaluation) *report { return e.alsoAgainst(target) })
	}
}

func (ref dynamicRef) check(e evaluation) *report {
	for _, outer := range e.dynamicScope {
		if n := outer[ref.anchor]; n != nil {
			return e.alsoAgainst(n)
		}
		e.spend(1)
	}
	return e.alsoAgainst(ref.target)
}

func recursiveAnchorOf(s *jsonschema.Schema) string {
	if s == nil || !s.RecursiveAnchor {
		return ""
	}
	return recursiveAnchor
}

// anchorOfDynamicRef returns "" unless s has a $dynamicRef that names a $dynamicAnchor. Those of a metaschema all do.
func (l *linker) anchorOfDynamicRef(s *jsonschema.Schema) string {
	if s.DynamicRef == nil {
		return ""
	}
	text, _ := l.locate(s)
	if text.Exists() && !strings.HasSuffix(text.Get("$dynamicRef").Text(), "#"+s.DynamicRef.DynamicAnchor) {
		return ""
	}
	return s.DynamicRef.DynamicAnchor
}

// A resource is a document, or a subschema in it with an $id of its own.
type resource struct {
	document string
	embedded strictjson.Value
}

// locate finds what the library keeps to itself: how s is written, unless it is in a metaschema, and its resource.
func (l *linker) locate(s *jsonschema.Schema) (text strictjson.Value, home resource) {
	document, pointer, _ := strings.Cut(s.Location, "#")
	if strings.HasPrefix(l.compiled[0].Location, document+"#") {
		text, home.embedded = l.prepared.follow(l.prepared.root, pointer)
	}
	home.document = document
	return text, home
}

// linkAnchors gives the nodes their anchors, and lets each dynamic reference reach all that it could resolve to.
func (l *linker) linkAnchors() {
	resources, anchored := map[resource]anchors{}, map[string][]*node{}
	for _, s := range l.compiled {
		n := l.nodes[s]
		_, home := l.locate(s)
		if resources[home] == nil {
			resources[home] = anchors{}
			l.bytes += 256
		}
		own, name := resources[home], s.DynamicAnchor
		if s.RecursiveAnchor {
			own, name = anchors{}, recursiveAnchor
			l.bytes += 256
		}
		if name != "" {
			own[name], anchored[name] = n, append(anchored[name], n)
			l.addBytesOf(name)
		}
		if !n.isTypeOnly() { // All schemas share those.
			n.anchors = own
		}
	}
	for _, ref := range l.dynamicRefs {
		for _, n := range anchored[ref.anchor] {
			if n != ref.target {
				ref.from.inPlace = append(ref.from.inPlace, n)
			}
		}
	}
}
