package pii

import "strings"

// Tally counts tokens by their class.
type Tally map[string]int

// Add counts n more of a class. A handle's class is left out, since no config names it.
func (t *Tally) Add(class string, n int) {
	if strings.HasPrefix(class, "@") {
		return
	}
	if *t == nil {
		*t = Tally{}
	}
	(*t)[class] += n
}

// Beyond returns what the tally has more than another.
func (t Tally) Beyond(other Tally) (more Tally) {
	for class, n := range t {
		if n > other[class] {
			more.Add(class, n-other[class])
		}
	}
	return more
}

// Sealed is what sealing has replaced in one message. It holds no value.
type Sealed struct {
	Tokens Tally
	// Marks is empty unless the recipient has a marker.
	Marks []Mark
}

// maxMarks bounds the values that one message can have remembered, or that one call is searched for.
const maxMarks = 10_000

// count notes that a token stands for a value, which the message spells as written.
func (s *sealer) count(v Value, written string) {
	s.sealed.Tokens.Add(v.Class, 1)
	if s.marker == nil || len(s.sealed.Marks) >= maxMarks {
		return
	}
	s.sealed.Marks = s.marker.appendMark(s.sealed.Marks, v)
	if written != v.Text {
		s.sealed.Marks = s.marker.appendMark(s.sealed.Marks, Value{v.Class, written})
	}
}
