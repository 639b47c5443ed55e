package strictjson

import "slices"

// A keyFilter shows of most objects that no key repeats, without comparing any.
type keyFilter struct {
	seen      uint64
	mayRepeat bool
}

// add sets a bit chosen by the key's length and outer bytes. An escaped key could equal any other.
func (f *keyFilter) add(src string, key node) {
	bit := uint64(1) << ((int32(src[key.start+1]) + 5*int32(src[key.end-2]) + 11*((key.end-key.start)&63)) & 63)
	f.mayRepeat = f.mayRepeat || f.seen&bit != 0 || key.span == escapedString
	f.seen |= bit
}

func (d *document) uniqueKeys(index int32) *Error {
	object := Value{d, index}
	var few [16]string
	var many map[string]struct{}
	if count := object.Len(); count > len(few) {
		many = make(map[string]struct{}, count)
	}
	n := 0
	for key, member := range object.Members() {
		var repeated bool
		if many != nil {
			many[key] = struct{}{}
			repeated = len(many) == n
		} else {
			repeated = slices.Contains(few[:n], key)
			few[n] = key
		}
		if repeated {
			return &Error{Cause: "duplicate key", Key: key, Offset: int(d.nodes[member.index-1].start)}
		}
		n++
	}
	return nil
}
