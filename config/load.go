package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Load reads and checks a config file. A fault in its content is a [Problems].
func Load(path string) (*Config, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

func readFile(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, Pos{File: path}.Errorf("cannot read the file: %v", errors.Unwrap(err))
	}
	return text, nil
}

// DecodeFile is [Decode] for the file at path.
func DecodeFile(path string, target any) (files []string, err error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, text, target)
}

// Parse is [Load] for text that stands for the file at path.
func Parse(path string, text []byte) (*Config, error) {
	c := new(Config)
	files, err := Decode(path, text, c)
	if err != nil {
		return nil, err
	}
	c.Files = append([]string{path}, files...)
	return c, nil
}

// ForServer returns the config that registers one server with every default.
func ForServer(name string) (*Config, error) {
	c, err := Parse("--server", fmt.Appendf(nil, "{version: 1, servers: {%q: {}}}", name))
	if problems, ok := errors.AsType[Problems](err); ok {
		for i := range problems {
			problems[i].Line = 0 // A flag has none.
		}
	}
	return c, err
}

// Decode reads YAML or JSON into the struct at target as strictly as a config,
// and returns the files that it names.
func Decode(path string, text []byte, target any) (files []string, err error) {
	d := decoder{file: path}
	if root := d.document(text); root != nil {
		d.decode(root, reflect.ValueOf(target).Elem(), field{name: wholeFile}, root.Line)
	}
	if err := d.problems.err(); err != nil {
		return nil, err
	}
	return d.files, nil
}

// document returns the file's one YAML document.
func (d *decoder) document(text []byte) (root *yaml.Node) {
	text, ok := d.source(text)
	if !ok {
		return nil
	}
	reader := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		switch err := reader.Decode(&doc); {
		case errors.Is(err, io.EOF):
			if root == nil {
				d.problems.add(d.at(0), "", "the file is empty")
			}
			return root
		case err != nil:
			d.syntaxError(text, err)
			return nil
		case isNull(doc.Content[0]):
		case root != nil:
			d.problems.add(d.at(doc.Line), "remove the --- line, or what follows it", "the file holds a second YAML document")
			return nil
		default:
			root = doc.Content[0]
		}
	}
}
