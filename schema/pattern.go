package schema

import (
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// maxProgram is the most instructions that a pattern may unroll to in Go's engine.
	maxProgram = 5000
	// A match in Go's engine visits at most program × text states. Up to either
	// of these sizes that is paid in steps. Beyond both it would overstate the
	// usual cost so far as to refuse good input, and the match is timed instead.
	smallProgram, fewStates = 128, 16384
	statesPerStep           = 32
	backtrackingSlots       = 1 << 21
)

// pattern is an ECMAScript regular expression, in exactly one of two engines.
type pattern struct {
	source, shown string
	linear        *regexp.Regexp
	program       int
	backtracking  *regexp2.Regexp
}

// linkPattern compiles the pattern that the library knows by this name.
func (l *linker) linkPattern(name string) *pattern {
	source, isStandIn := l.standIns.patterns[name]
	if !isStandIn {
		source = name
	}
	if p := l.patterns[source]; p != nil {
		return p
	}
	l.accountPattern(parseCost(source))
	text := respell(source, l.opts.UnicodePatterns)
	l.accountPattern(max(0, parseCost(text)-parseCost(source)))
	p := &pattern{source: source, shown: "/" + oneLine(source) + "/"}
	var runes int
	p.linear, p.program, runes = compileLinear(text)
	if p.linear == nil {
		var err error
		p.backtracking, err = compileBacktracking(text)
		if err != nil {
			refuse(fmt.Errorf("pattern %s is not an ECMAScript regular expression", quote(source)))
		}
	}
	l.bytes += 1000 + 120*max(p.program, len(text)) + 10*runes
	l.accountPattern(p.program / 8)
	l.patterns[source] = p
	return p
}

func (l *linker) accountPattern(cost int) {
	l.patternExpansion += cost
	if l.patternExpansion > l.opts.Expansion {
		refuseExpansion("the schema's pattern text is too large", l.opts)
	}
}

// parseCost grows faster than the text, as regexp2's analysis can. A Unicode property is a large table.
func parseCost(source string) int {
	n := len(source)
	return 1 + n/4 + n*n/16384 + 32*(strings.Count(source, `\p`)+strings.Count(source, `\P`))
}

// compileLinear returns nil unless Go's engine gives the ECMAScript answer.
func compileLinear(source string) (_ *regexp.Regexp, program, runes int) {
	translated, ok := translate(source)
	if !ok {
		return nil, 0, 0
	}
	tree, err := syntax.Parse(translated, syntax.Perl)
	if err != nil {
		return nil, 0, 0
	}
	program, runes = unroll(tree)
	if program > maxProgram {
		return nil, 0, 0
	}
	return regexp.MustCompile(translated), program, runes
}

// unroll counts the instructions of tree, and the runes in their tables. Go copies a table for each repeat in a short program.
func unroll(tree *syntax.Regexp) (program, runes int) {
	const shortProgram = 500
	program, runes = 1, len(tree.Rune)
	if tree.Op == syntax.OpLiteral {
		program = runes
	}
	for _, sub := range tree.Sub {
		subProgram, subRunes := unroll(sub)
		program, runes = program+subProgram, runes+subRunes
	}
	if tree.Op != syntax.OpRepeat {
		return program, runes
	}
	repeats := max(tree.Min, tree.Max, 1)
	if repeats < shortProgram {
		runes *= repeats
	}
	return program * repeats, runes
}

// compileBacktracking prefers the `u` flag, as JSON Schema does. Many patterns, such as `\_`, are legal only without it.
func compileBacktracking(source string) (*regexp2.Regexp, error) {
	stack := regexp2.OptionMaxBacktrackingStackSize(backtrackingSlots)
	if re, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode, stack); err == nil {
		return re, nil
	}
	return regexp2.Compile(source, regexp2.ECMAScript, stack)
}

func (p *pattern) matches(b *budget, text string) bool {
	states := p.program * len(text)
	fairInSteps := p.program <= smallProgram || states <= fewStates
	if p.linear != nil && fairInSteps {
		b.spend(1 + states/statesPerStep)
		return p.linear.MatchString(text)
	}
	b.spend(1)
	return b.timed(func(left time.Duration) (bool, error) {
		if p.linear != nil {
			return p.linear.MatchReader(&expiringReader{Reader: strings.NewReader(text), deadline: time.Now().Add(left)}), nil
		}
		// The timeout is a field, so each match sets it in a shallow copy, which shares the compiled program.
		own := *p.backtracking
		own.MatchTimeout = left
		return own.MatchString(text)
	})
}

// expiringReader ends the text at the deadline. [budget.timed] then discards the match's result.
type expiringReader struct {
	*strings.Reader
	deadline time.Time
	reads    int
}

func (r *expiringReader) ReadRune() (char rune, size int, err error) {
	r.reads++
	if r.reads%256 == 0 && time.Now().After(r.deadline) {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
