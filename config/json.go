package config

import (
	"strconv"

	"go.yaml.in/yaml/v3"

	"toolpin/internal/strictjson"
)

// JSON returns a YAML value at p as JSON text, with its numbers exact. An omitted value is "".
func (p Pos) JSON(n *yaml.Node) (string, error) {
	d := decoder{file: p.File}
	text := d.json(n)
	if err := d.problems.err(); err != nil {
		return "", err
	}
	return text, nil
}

func (d *decoder) json(n *yaml.Node) string {
	if n.IsZero() {
		return ""
	}
	return string(d.appendJSON(nil, n, 0))
}

func (d *decoder) appendJSON(dst []byte, n *yaml.Node, depth int) []byte {
	if n = d.resolve(n); n == nil {
		return dst
	}
	switch {
	case depth > 100:
		d.problems.add(d.at(n.Line), "", "the value is nested more than 100 deep")
		d.nodes = maxNodes
		return dst
	case n.Kind == yaml.MappingNode:
		entries, _ := d.entries(n, field{name: "the value"}, 0)
		dst = append(dst, '{')
		for i, e := range entries {
			dst = d.appendJSON(append(strictjson.AppendString(comma(dst, i), e.key.Value), ':'), e.value, depth+1)
		}
		return append(dst, '}')
	case n.Kind == yaml.SequenceNode:
		dst = append(dst, '[')
		for i, item := range n.Content {
			dst = d.appendJSON(comma(dst, i), item, depth+1)
		}
		return append(dst, ']')
	default:
		return append(dst, d.scalarJSON(n)...)
	}
}

func comma(dst []byte, i int) []byte {
	if i == 0 {
		return dst
	}
	return append(dst, ',')
}

func (d *decoder) scalarJSON(n *yaml.Node) string {
	switch n.ShortTag() {
	case "!!null":
		return "null"
	case "!!bool":
		return strconv.FormatBool(n.Value[0] == 't' || n.Value[0] == 'T')
	case "!!int", "!!float":
		if _, err := strictjson.ParseString(n.Value, strictjson.Ceiling); err != nil {
			d.problems.add(d.at(n.Line), "write it as JSON does, or quote it if it is text", "%q is not a JSON number", n.Value)
		}
		return n.Value
	default:
		return strictjson.Quote(n.Value)
	}
}
