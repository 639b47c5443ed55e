package strictjson

import (
	"runtime"
	"strings"
	"testing"
)

func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestIndexAndRemovalsOfManyTinyValuesStaySmall(t *testing.T) {
	const size = 2 << 20
	for _, element := range []string{`0`, `{}`, `[[[[]]]]`, `{"":0}`, `",\\\",["`} {
		// A long string at the start misleads a guess from the density.
		for _, first := range []string{`0`, Quote(strings.Repeat("a", size/8))} {
			text := "[" + first + strings.Repeat(","+element, size/(len(element)+1)) + "]"
			var root Value
			var err error
			if perByte := allocated(func() { root, err = ParseString(text, usual) }) / size; err != nil || perByte > 7 {
				t.Errorf("%s: parsing takes %.1f bytes for each byte, %v", element, perByte, err)
			}
			var left []byte
			perByte := allocated(func() {
				var patch Patch
				for v := range root.Elements() {
					patch.Remove(v)
				}
				left = patch.Apply(root)
			}) / size
			if string(left) != "[]" || perByte > 2 {
				t.Errorf("%s: removing takes %.1f bytes for each byte, and leaves %.20s", element, perByte, left)
			}
		}
	}
}
