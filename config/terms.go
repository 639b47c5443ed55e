package config

import (
	"encoding/json"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"

	"toolpin/internal/codec"
	"toolpin/internal/strictjson"
)

// demands returns the contract without the keys that [Contract.Digest] leaves out.
func (c *Contract) demands() *Contract {
	terms := *c
	terms.Budgets, terms.OnDrift, terms.Validation = Budgets{}, "", Validation{}
	return &terms
}

// Terms returns what [Contract.Digest] covers, as canonical JSON with the config's keys.
func (c *Contract) Terms() string {
	text := codec.MustMarshal(plainTerms(reflect.ValueOf(c.demands())))
	value, _ := strictjson.Parse(text, strictjson.Ceiling)
	return string(strictjson.AppendCanonical(nil, value))
}

// plainTerms returns a value as the config spells it, without the keys that were omitted.
func plainTerms(v reflect.Value) any {
	switch value := v.Interface().(type) {
	case yaml.Node:
		return json.RawMessage(new(decoder).json(&value))
	case Zone:
		return value.Location().String()
	case fmt.Stringer:
		return value.String()
	}
	switch v.Kind() {
	case reflect.Pointer:
		return plainTerms(v.Elem())
	case reflect.Struct:
		members := map[string]any{}
		for key, f := range fieldsOf(v.Type()) {
			if value := v.FieldByIndex(f.index); !value.IsZero() {
				members[key] = plainTerms(value)
			}
		}
		return members
	case reflect.Slice:
		elements := make([]any, v.Len())
		for i := range elements {
			elements[i] = plainTerms(v.Index(i))
		}
		return elements
	default:
		return v.Interface()
	}
}
