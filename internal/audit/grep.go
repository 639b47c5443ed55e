package audit

import (
	"bytes"
	"slices"
	"time"
)

// Grep calls visit with each record from a time on whose line holds one of these texts, oldest first. It does not verify.
func Grep(dir string, since time.Time, texts []string, visit func(*Record)) error {
	s := newSearch(dir, Filter{Since: since})
	files, err := s.files()
	if err != nil {
		return err
	}
	var needles [][]byte
	for _, text := range texts {
		needles = append(needles, []byte(text))
	}
	return forward(files, position{}, endless, func(line []byte, _ position) error {
		if !slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(line, needle) }) {
			return nil
		}
		return s.pass(line, func(r *Record) error { visit(r); return nil })
	})
}
