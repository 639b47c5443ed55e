package schema

import (
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"toolpin/internal/strictjson"
)

// typeSet is the `type` keyword, and is zero where there is none.
type typeSet uint8

const (
	typeObject typeSet = 1 << iota
	typeArray
	typeString
	typeInteger
	typeNumber
	typeBoolean
	typeNull
)

var typeNames = []string{"object", "array", "string", "integer", "number", "boolean", "null"}

func typesOf(s *jsonschema.Schema) (types typeSet) {
	for _, name := range s.Types {
		types |= 1 << slices.Index(typeNames, name)
	}
	return types
}

var typeOfKind = [...]typeSet{
	strictjson.Absent: typeNull, strictjson.Null: typeNull, strictjson.Bool: typeBoolean, strictjson.Number: typeNumber,
	strictjson.String: typeString, strictjson.Array: typeArray, strictjson.Object: typeObject,
}

func (t typeSet) has(v strictjson.Value) bool {
	return t&typeOfKind[v.Kind()] != 0 || t&typeInteger != 0 && v.IsInteger()
}

func (t typeSet) check(v strictjson.Value) *report {
	if t == 0 || t.has(v) {
		return nil
	}
	return t.mismatch(v)
}

func (t typeSet) mismatch(v strictjson.Value) *report {
	return (&report{wanted: t}).add(nil, "expected "+t.String()+", got "+typeOfKind[v.Kind()].String())
}

func (t typeSet) String() string {
	var names []string
	for i, name := range typeNames {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}
