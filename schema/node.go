package schema

import "toolpin/internal/strictjson"

// A node is one compiled subschema.
type node struct {
	types typeSet
	// bareTypes holds the scalar types that need no in-place subschema, since anyOf is the only
	// keyword with any, and lists them with no other rule. Pydantic writes each optional field so.
	bareTypes typeSet
	// forbidsAll marks the schema false.
	forbidsAll   bool
	inMetaschema bool
	// nullable is OpenAPI 3.0's keyword, by which null passes whatever else the subschema says.
	nullable bool
	// The rules from firstContentRule on apply only to a value of the right type.
	rules            []rule
	firstContentRule int
	object           *objectKeywords
	array            *arrayKeywords
	// inPlace lists the subschemas that can apply to the same value as this one.
	inPlace   []*node
	expansion expansion
	// anchors is what the node adds to the dynamic scope.
	anchors anchors
}

// A rule is one keyword, or a few that are read together, for the values of one kind.
type rule struct {
	kind  strictjson.Kind
	check func(evaluation) *report
}

const anyKind = strictjson.Absent

func (n *node) add(kind strictjson.Kind, check func(evaluation) *report) {
	n.rules = append(n.rules, rule{kind, check})
}

// All schemas share the commonest nodes: those with nothing but a type, and a false that forbids further members or items.
var (
	anyObject, anyArray = &objectKeywords{}, &arrayKeywords{}

	typeOnly = func() (nodes [typeNull << 1]node) {
		for types := range nodes {
			nodes[types] = node{types: typeSet(types), object: anyObject, array: anyArray}
		}
		return nodes
	}()
	nothingMore = &node{forbidsAll: true, object: anyObject, array: anyArray}
)

func (n *node) isTypeOnly() bool { return n == &typeOnly[n.types] }
