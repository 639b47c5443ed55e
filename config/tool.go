package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"toolpin/internal/strictjson"
)

// Tool holds the settings of one tool.
type Tool struct {
	Pos
	// A JSON or YAML file with further keys of this contract.
	File     Path `yaml:"file"`
	Contract `yaml:",inline"`
}

// ContractFile is a contract in a file of its own.
type ContractFile struct {
	Pos
	// Ignored; it lets an editor find the contract's JSON Schema.
	Schema   string `yaml:"$schema"`
	Contract `yaml:",inline"`
}

// Tool returns the settings of a tool: its own, else the default contract, else nil.
func (s *Server) Tool(name string) *Tool {
	if t := s.Tools[name]; t != nil {
		return t
	}
	return s.DefaultContract
}

// HasContract reports whether the tool has a permission class. A nil Tool has none.
func (t *Tool) HasContract() bool { return t != nil && t.PermissionClass != "" }

// Timed reports whether toolpin enforces a timeout on any of the server's tools.
func (s *Server) Timed() bool {
	tools := append(slices.Collect(maps.Values(s.Tools)), s.DefaultContract)
	return s.Mode == Enforce && slices.ContainsFunc(tools, func(t *Tool) bool { return t != nil && t.Execution.TimeoutSeconds > 0 })
}

// Posture returns the drift posture for one of the server's tools.
func (s *Server) Posture(tool string) Posture {
	if t := s.Tool(tool); t != nil && t.OnDrift != "" {
		return t.OnDrift
	}
	return s.OnDrift
}

func (t *Tool) check(p *Problems) {
	if t.File == "" {
		return
	}
	var file ContractFile
	_, err := DecodeFile(string(t.File), &file)
	problems, _ := errors.AsType[Problems](err)
	*p = append(*p, problems...)
	for _, key := range t.adopt(&file.Contract, file.Pos) {
		p.add(t.At(key), "keep one of them", "%s is also set at %s", key, file.At(key).Where())
	}
}

// adopt copies the keys that the contract at from sets, but for those that the tool sets too, which it returns.
func (t *Tool) adopt(other *Contract, from Pos) (both []string) {
	for key, f := range fieldsOf(reflect.TypeFor[Contract]()) {
		switch {
		case !from.has(key):
		case t.has(key):
			both = append(both, key)
		default:
			reflect.ValueOf(&t.Contract).Elem().FieldByIndex(f.index).Set(reflect.ValueOf(other).Elem().FieldByIndex(f.index))
			t.borrow(key, from.At(key))
		}
	}
	return both
}

// checkContracts lets a tool with no class of its own inherit, so that giving it a limit does not take it out of the default.
func (s *Server) checkContracts(p *Problems) {
	if fallback := s.DefaultContract; fallback != nil {
		fallback.checkTerms(fallback.Pos, p)
		if !fallback.HasContract() {
			p.add(fallback.Pos, "", "defaultContract needs a permissionClass")
		}
		if s.RequireContract {
			p.add(s.At("requireContract"), "keep one of them", "with a defaultContract, every tool has a contract")
		}
	}
	for _, t := range s.Tools {
		if !t.HasContract() && s.DefaultContract != nil {
			t.adopt(&s.DefaultContract.Contract, s.DefaultContract.Pos)
		}
		t.checkTerms(t.Pos, p)
	}
}

// Digest identifies what the contract demands of a call. Layout, limits, validation and the drift posture do not count.
func (c *Contract) Digest() string {
	terms := *c
	terms.Budgets, terms.OnDrift, terms.Validation = Budgets{}, "", Validation{}
	sum := sha256.New()
	writeTerms(sum, reflect.ValueOf(&terms))
	return fmt.Sprintf("tc1:%x", sum.Sum(nil))
}

// writeTerms leaves out omitted keys, so that a new key changes no digest.
func writeTerms(w io.Writer, v reflect.Value) {
	if node, ok := v.Interface().(yaml.Node); ok {
		value, _ := strictjson.ParseString(new(decoder).json(&node), strictjson.Ceiling)
		_, _ = w.Write(strictjson.AppendCanonical(nil, value))
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		writeTerms(w, v.Elem())
	case reflect.Struct:
		fields := fieldsOf(v.Type())
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if value := v.FieldByIndex(fields[key].index); !value.IsZero() {
				fmt.Fprint(w, key, "(")
				writeTerms(w, value)
				fmt.Fprint(w, ")")
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			writeTerms(w, v.Index(i))
			fmt.Fprint(w, ",")
		}
	case reflect.String, reflect.Map:
		fmt.Fprintf(w, "%q", v)
	default:
		fmt.Fprint(w, v)
	}
}
