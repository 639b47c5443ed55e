package pii

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/bytedance/sonic/unquote"

	"toolpin/internal/strictjson"
)

// A sealer works on one message.
type sealer struct {
	*Policy
	tenant string
	wanted classSet
	// known holds the opened values and, once learned, those of the message's named fields.
	known knownValues
	// opened is known without the learned values, which are no reason to change a key.
	opened  []knownValue
	noted   []Value
	nesting int
	// patterns holds those that may match in this message.
	patterns []*pattern
	*scratch
}

// scratch is reused, so that a message with nothing to seal costs no allocation.
type scratch struct {
	strings  [deepestEscape + 1][]byte
	readings [deepestLayer + 1][]byte
	lowered  []byte
}

var sealers = sync.Pool{New: func() any { return &sealer{scratch: new(scratch)} }}

func (p *Policy) newSealer(text, tenant string, opened Opened) *sealer {
	s := sealers.Get().(*sealer)
	s.Policy, s.tenant, s.wanted = p, tenant, p.detected
	s.patterns = s.patterns[:0]
	for i := range p.patterns {
		if p.patterns[i].mayMatch(text) {
			s.patterns = append(s.patterns, &p.patterns[i])
		}
	}
	// A server may echo a value in another layout, which its class's detector finds.
	for _, v := range opened {
		s.wanted |= setOf(v.Class)
	}
	s.known.add(opened, false)
	s.opened = slices.Clone(s.known.values)
	return s
}

func (s *sealer) release() {
	*s = sealer{scratch: s.scratch, patterns: s.patterns}
	sealers.Put(s)
}

// Seal adds to patch the edits that seal a JSON-RPC message from a server. It
// reads the message as given, so apply any earlier edits first.
func (p *Policy) Seal(message strictjson.Value, tenant string, opened Opened, patch *strictjson.Patch) {
	if p == nil {
		return
	}
	s := p.newSealer(message.Raw(), tenant, opened)
	defer s.release()
	s.message(message, patch)
	if s.learn() {
		s.message(message, patch)
	}
}

// note keeps a named field's value, since prose elsewhere in the message may repeat it.
func (s *sealer) note(v Value) {
	if len(v.Text) >= shortestPart {
		s.noted = append(s.noted, Value{v.Class, strings.Clone(v.Text)})
	}
}

// noteHinted keeps a string that its key shows to be a value, since a copy in text may lack that key.
func (s *sealer) noteHinted(v strictjson.Value, key string) {
	if hintBefore(key, "") != 0 {
		for _, found := range findNumbers(nil, v.Text(), key, s.wanted) {
			s.note(found.Value)
		}
	}
}

// learn reports whether there are noted values, which call for a second pass.
func (s *sealer) learn() bool {
	s.known.add(s.noted, true)
	return len(s.noted) > 0
}

// data seals a value that has no protocol fields. key is the nearest key above it,
// and class that of the named field that it lies in, if any.
func (s *sealer) data(v strictjson.Value, key, class string, patch *strictjson.Patch) {
	switch v.Kind() {
	case strictjson.Object:
		s.object(v, key, class, patch)
	case strictjson.Array:
		for element := range v.Elements() {
			s.data(element, key, class, patch)
		}
	case strictjson.String:
		if class != "" {
			s.whole(v, Value{class, v.Text()}, patch)
		} else if sealed := s.text(s.content(v), key); sealed != "" {
			patch.Replace(v, strictjson.Quote(sealed))
			s.noteHinted(v, key)
		}
	case strictjson.Number:
		raw := v.Raw()
		if class == "" {
			class = s.classOfNumber(raw, key)
		}
		if class != "" {
			s.whole(v, Value{class, raw}, patch)
		}
	}
}

func (s *sealer) classOfNumber(raw, key string) string {
	var spans []span
	if len(s.known.values)+len(s.patterns) > 0 {
		spans = s.find(raw, key)
	} else if len(raw) >= fewestDigits && strings.IndexByte(raw, '.') < 0 {
		spans = findNumbers(nil, raw, key, s.wanted)
	}
	if len(spans) == 0 {
		return ""
	}
	return spans[0].Class
}

func (s *sealer) whole(v strictjson.Value, value Value, patch *strictjson.Patch) {
	if _, sealed := s.openToken(value.Text, s.tenant); value.Text != "" && sealed == nil {
		s.note(value)
		patch.Replace(v, strictjson.Quote(strictjson.View(s.appendToken(nil, s.tenant, value))))
	}
}

// content is v.Text() in memory that the next call at this nesting reuses.
func (s *sealer) content(v strictjson.Value) string {
	raw := v.Raw()
	if raw = raw[1 : len(raw)-1]; strings.IndexByte(raw, '\\') < 0 {
		return raw
	}
	buffer := &s.strings[s.nesting]
	*buffer = slices.Grow((*buffer)[:0], len(raw))
	if code := unquote.IntoBytes(raw, buffer); code != 0 {
		panic("pii: a checked string does not decode: " + code.Error())
	}
	return strictjson.View(*buffer)
}

func (s *sealer) object(v strictjson.Value, above, class string, patch *strictjson.Patch) {
	if s.hasValueInKey(v) {
		patch.Replace(v, s.rekeyed(v, above, class))
		return
	}
	for key, member := range v.Members() {
		s.data(member, telling(key, above), s.fields.within(class, key), patch)
	}
}

func (s *sealer) hasValueInKey(v strictjson.Value) bool {
	for key := range v.Members() {
		if s.mayHoldValue(key) && s.key(key) != "" {
			return true
		}
	}
	return false
}

// telling returns the key that says what a value is: in {"phone":{"number":…}}, the upper one.
func telling(key, above string) string {
	if key == "number" || key == "value" {
		return above
	}
	return key
}

// key returns "" for a key with nothing to seal.
func (s *sealer) key(key string) string {
	all := s.known.values
	s.known.values = s.opened
	sealed := s.text(key, "")
	s.known.values = all
	return sealed
}

var nameBytes = tableOf(capitals + smalls + "_")

func (s *sealer) mayHoldValue(key string) bool {
	for i := range len(key) {
		if nameBytes[key[i]] == 0 {
			return true
		}
	}
	return len(s.opened)+len(s.patterns) > 0
}

// rekeyed writes an object anew, because a patch cannot change a key.
func (s *sealer) rekeyed(v strictjson.Value, above, class string) string {
	out, taken := []byte{'{'}, map[string]bool{}
	for key, member := range v.Members() {
		var patch strictjson.Patch
		s.data(member, telling(key, above), s.fields.within(class, key), &patch)
		// Two spellings of one value have one token, and a repeated key would lose a member.
		for key = cmp.Or(s.key(key), key); taken[key]; {
			key += "_"
		}
		taken[key] = true
		out = append(append(append(strictjson.AppendString(out, key), ':'), patch.Apply(member)...), ',')
	}
	out[len(out)-1] = '}'
	return strictjson.View(out)
}
