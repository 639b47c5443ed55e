package pii

import (
	"math/bits"
	"sync"
)

const (
	// generationSize is how many of the latest marks a [Memory] is sure to hold. It holds twice as many at most.
	generationSize = 100_000
	// longestSought is the length up to which a value is found inside other text.
	longestSought = 128
)

// A Mark recognises a value, and cannot be turned back into it.
type Mark struct {
	// Sum is a keyed hash of the tenant and the value.
	Sum uint64 `json:"s"`
	// Head and Length say where in a text it is worth computing a sum.
	Head   uint16 `json:"h"`
	Length int    `json:"n"`
	Class  string `json:"c"`
}

// headOf hashes the first [shortestPart] bytes of a text, and loses half of their bits.
func headOf(text string) uint16 {
	word := uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
	return uint16(word * 0x9e3779b1 >> 16)
}

// Memory holds the marks of values that clients got in the clear, where enforcement would have given them tokens.
// The zero Memory is empty. It is safe for concurrent use.
type Memory struct {
	mu             sync.RWMutex
	current, older generation
}

type generation struct {
	classes map[uint64]string
	lengths map[uint16]lengthSet
}

// A lengthSet has a bit for each length from 1 to [longestSought].
type lengthSet [longestSought / 64]uint64

// takeLongest removes the greatest length, and returns 0 if there is none.
func (s *lengthSet) takeLongest() int {
	for i := len(s) - 1; i >= 0; i-- {
		if n := bits.Len64(s[i]); n > 0 {
			s[i] &^= 1 << (n - 1)
			return 64*i + n
		}
	}
	return 0
}

// Add remembers marks, and forgets the oldest if there are too many.
func (m *Memory) Add(marks []Mark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, mark := range marks {
		if m.current.classes == nil || len(m.current.classes) >= generationSize {
			m.older, m.current = m.current, generation{map[uint64]string{}, map[uint16]lengthSet{}}
		}
		m.current.classes[mark.Sum] = mark.Class
		if bit := mark.Length - 1; bit >= 0 && bit < longestSought {
			lengths := m.current.lengths[mark.Head]
			lengths[bit/64] |= 1 << (bit % 64)
			m.current.lengths[mark.Head] = lengths
		}
	}
}

func (m *Memory) isEmpty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.current.classes) == 0
}

// classOf returns "" for a sum that is not remembered.
func (m *Memory) classOf(sum uint64) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if class := m.current.classes[sum]; class != "" {
		return class
	}
	return m.older.classes[sum]
}

// lengthsAt returns the lengths of the remembered values with which text may start.
func (m *Memory) lengthsAt(text string) lengthSet {
	m.mu.RLock()
	defer m.mu.RUnlock()
	head := headOf(text)
	lengths := m.current.lengths[head]
	for i, older := range m.older.lengths[head] {
		lengths[i] |= older
	}
	return lengths
}
