package pii

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A layer is a family of escapes that are decoded together. Text is searched as it is
// written, then without its outermost layer, and so on until none is left.
type layer uint8

// The layers, from the outermost. An escape of one can lie inside an escape of a later one, or reveal it.
const (
	terminalCodes layer = iota
	backslashes
	encodedWords
	quotedPrintable
	webEscapes
	querySpaces
	markup
	// mailDigits is quoted-printable's =20 and the like. They come last, since most are a number's start: tel=202.
	mailDigits
	noLayer
)

// deepestLayer bounds the layers that are taken off one text.
const deepestLayer = deepestEscape + 7

var layers = [noLayer]struct {
	// marks are the bytes that can start an escape.
	marks string
	// depth is the level from which the layer stays on, so that a deep nest of it leaves room for the others.
	depth int
}{
	terminalCodes:   {"\x1b^\xc2", deepestLayer - 5},
	backslashes:     {`\`, deepestLayer - 6},
	encodedWords:    {"?", deepestLayer - 5},
	quotedPrintable: {"=", deepestLayer - 4},
	webEscapes:      {"%&", deepestLayer - 3},
	querySpaces:     {"+", deepestLayer - 2},
	markup:          {"<*_`\xc2\xe2", deepestLayer - 1},
	mailDigits:      {"=", deepestLayer},
}

var isMark = func() [256]uint8 {
	var marks string
	for _, l := range layers {
		marks += l.marks
	}
	return tableOf(marks)
}()

// An escape is a piece of text that stands for one character, or for nothing.
type escape struct {
	start, end int
	char       rune
}

// nothing is the character of markup that a reader does not see.
const nothing = -1

func (e escape) width() int { return max(utf8.RuneLen(e.char), 0) }

// A reader finds the escapes of one layer in a text, in order.
type reader struct {
	text  string
	layer layer
	// from is where the search goes on.
	from int
	// ahead holds, for each of the layer's marks, the place just after its next one.
	ahead [8]int
	// afterQuote is the place just after the text's first quotation mark, once it is known.
	afterQuote int
	// wordEnd is the end of the latest encoded word's text.
	wordEnd int
	// inQuery says that the word which reaches to scanned has an = in it.
	inQuery bool
	scanned int
}

// next returns an escape that starts at the end of the text when none is left.
func (r *reader) next() escape {
	for start := r.nextMark(); start < len(r.text); start = r.nextMark() {
		char, size := r.escapeAt(start)
		if r.from = start + max(size, 1); size > 0 {
			return escape{start, r.from, char}
		}
	}
	return escape{len(r.text), len(r.text), nothing}
}

func (r *reader) nextMark() int {
	if r.from < r.wordEnd {
		return r.from
	}
	marks, nearest := layers[r.layer].marks, len(r.text)
	if len(marks) == 1 {
		return indexFrom(r.text, r.from, marks[0])
	}
	for i := range len(marks) {
		if r.ahead[i] <= r.from {
			r.ahead[i] = indexFrom(r.text, r.from, marks[i]) + 1
		}
		nearest = min(nearest, r.ahead[i]-1)
	}
	return nearest
}

// indexFrom returns the length of text if c is not in it.
func indexFrom(text string, from int, c byte) int {
	if i := strings.IndexByte(text[from:], c); i >= 0 {
		return from + i
	}
	return len(text)
}

// escapeAt returns size 0 for a mark that stands for itself.
func (r *reader) escapeAt(i int) (char rune, size int) {
	switch r.layer {
	case terminalCodes:
		return terminalCode(r.text[i:])
	case backslashes:
		return r.backslashAt(i)
	case encodedWords:
		return r.encodedWordAt(i)
	case quotedPrintable:
		return mailEscape(r.text[i:])
	case webEscapes:
		return webEscape(r.text[i:])
	case querySpaces:
		return r.querySpaceAt(i)
	case markup:
		return markupAt(r.text, i)
	default:
		return mailDigitsAt(r.text, i)
	}
}

// A reading is a text without one of its layers.
type reading struct {
	text []byte
	// layer is the one taken off, and next the outermost that text may still have.
	layer, next layer
}

// peel appends to dst the text without its outermost layer from first on. The text has already lost level layers.
func peel(dst []byte, text string, first layer, level int) reading {
	if !mayHaveLayer(text) {
		first = noLayer
	}
	for l := first; l < noLayer; l++ {
		if level >= layers[l].depth {
			continue
		}
		if inner := l.decode(dst, text); inner.layer != noLayer {
			return inner
		}
	}
	return reading{text: dst, layer: noLayer}
}

// mayHaveLayer spares a short text the search for each mark.
func mayHaveLayer(text string) bool {
	const short = 128
	if len(text) > short {
		return true
	}
	for i := range len(text) {
		if isMark[text[i]] != 0 {
			return true
		}
	}
	return false
}

// decode returns a reading of noLayer if the text has no such escape.
func (l layer) decode(dst []byte, text string) reading {
	r, copied := reader{text: text, layer: l}, 0
	e := r.next()
	if e.start == len(text) {
		return reading{text: dst, layer: noLayer}
	}
	next := l + 1
	for dst = slices.Grow(dst, len(text)); e.start < len(text); e = r.next() {
		dst, copied = append(dst, text[copied:e.start]...), e.end
		if l < markup && mayBeInEscape(e.char) {
			next = terminalCodes
		}
		if e.char != nothing {
			dst = utf8.AppendRune(dst, e.char)
		}
	}
	return reading{append(dst, text[copied:]...), l, next}
}

// mayBeInEscape reports whether a decoded character can complete an escape of its own layer, or an earlier one.
func mayBeInEscape(char rune) bool {
	return char != '\n' && char != '\t' && char != '"' && char != ' '
}

// relocate turns the ordered, disjoint spans of a reading into spans of the text that had the layer.
// Markup at either end of a span stays outside it.
func (l layer) relocate(spans []span, text string) {
	if len(spans) == 0 {
		return
	}
	r, shift := reader{text: text, layer: l}, 0
	passed, e := escape{}, r.next()
	pass := func() { shift, passed, e = shift+e.end-e.start-e.width(), e, r.next() }
	startOf := func(decoded int) int {
		for e.start < len(text) && e.start-shift+e.width() <= decoded {
			pass()
		}
		return decoded + shift
	}
	for i := range spans {
		found := &spans[i]
		lead := startOf(found.start - found.lead)
		if passed.end == lead {
			lead = passed.start
		}
		found.start = startOf(found.start)
		for e.start < len(text) && e.start-shift < found.end {
			pass()
		}
		found.lead, found.end = found.start-lead, found.end+shift
	}
}
