package audit

import "slices"

// A rowKey can leave out the names that callers choose.
type rowKey[K any] interface {
	comparable
	blurred() K
}

// A table holds a summary's rows by their keys. Once a server has [maxRows], its new rows have blurred keys.
type table[K rowKey[K], R any] struct {
	byKey     map[K]*R
	inOrder   []*R
	perServer map[string]int
}

// row returns the row for a key, and the key that it has.
func (t *table[K, R]) row(server string, key K) (K, *R) {
	if t.byKey == nil {
		t.byKey, t.perServer = map[K]*R{}, map[string]int{}
	}
	if t.byKey[key] == nil && t.perServer[server] >= maxRows {
		key = key.blurred()
	}
	if t.byKey[key] == nil {
		t.byKey[key] = new(R)
		t.inOrder = append(t.inOrder, t.byKey[key])
		t.perServer[server]++
	}
	return key, t.byKey[key]
}

// sorted keeps equal rows in the order of their first records.
func (t *table[K, R]) sorted(order func(a, b R) int) []R {
	rows := make([]R, len(t.inOrder))
	for i, row := range t.inOrder {
		rows[i] = *row
	}
	slices.SortStableFunc(rows, order)
	return rows
}
