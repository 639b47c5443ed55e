// Package header holds HTTP headers as Envoy sends them: in order, with their names in lower case.
package header

import "strings"

// Field is one header.
type Field struct{ Name, Value string }

// List is a message's headers, pseudo-headers included.
type List []Field

// Lookup returns a header's value, with repeats joined by commas as HTTP reads them.
func (l List) Lookup(name string) (value string, count int) {
	values := make([]string, 0, 1)
	for _, f := range l {
		if f.Name == name {
			values = append(values, f.Value)
		}
	}
	return strings.Join(values, ","), len(values)
}

// Get is [List.Lookup] without the count.
func (l List) Get(name string) string {
	value, _ := l.Lookup(name)
	return value
}
