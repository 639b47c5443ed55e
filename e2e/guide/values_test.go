package guide

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	addressPattern = `127\.0\.0\.1:\d+`
	anyPort        = "127.0.0.1:0"

	// copied matches what differs in each run and is used again: addresses, decision ids, approval ids and PII tokens.
	// Digests are the same in each run, so they must be exact.
	copied = addressPattern + `|\b[A-Z2-7]{26}\b|\b[a-z2-7]{16}\b|\benc_1Q\w+`
	// fleeting matches what differs in each run and is not used again.
	fleeting = `\d{4}-\d\d-\d\dT[\d:.]+Z|Retry in [\dhms.]+|Key [a-z2-7]{12}`
)

var copiedValue, fleetingValue = regexp.MustCompile(copied), regexp.MustCompile(fleeting)

// values maps each id, token and address in a page to the one that stands for it in this run.
type values map[string]string

// match reports whether output is what the page shows, and learns the values that are new in it.
// Where the page has equal values the run must too, and likewise where they differ.
func (v values) match(shown, output string) bool {
	shown, output = fleetingValue.ReplaceAllString(shown, "~"), fleetingValue.ReplaceAllString(output, "~")
	literals := copiedValue.Split(shown, -1)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	pattern := regexp.MustCompile(`(?m)^…\n`).ReplaceAllLiteralString(strings.Join(literals, "("+copied+")"), `(?:.*\n)+?`)
	found := regexp.MustCompile(`\A` + pattern + `\z`).FindStringSubmatch(output)
	if found == nil {
		return false
	}
	for i, inPage := range copiedValue.FindAllString(shown, -1) {
		inRun := found[i+1]
		isNew := v[inPage] == "" && !slices.Contains(slices.Collect(maps.Values(v)), inRun)
		if isNew {
			v[inPage] = inRun
		}
		if v[inPage] != inRun {
			return false
		}
	}
	return true
}

// fill puts this run's values into a command. It refuses one that the page has not shown or started,
// so that no command reaches a port of some other program.
func (v values) fill(command string) (filled string, err error) {
	filled = copiedValue.ReplaceAllStringFunc(command, func(inPage string) string {
		if inPage == anyPort {
			return inPage
		}
		if v[inPage] == "" {
			err = fmt.Errorf("nothing earlier in the page gives %s", inPage)
		}
		return v[inPage]
	})
	return filled, err
}

func TestOnlyValuesMayDifferFromThePage(t *testing.T) {
	a, b, c := strings.Repeat("A", 26)+"\n", strings.Repeat("B", 26)+"\n", strings.Repeat("C", 26)+"\n"
	for _, test := range []struct {
		name, shown, output string
		matches             bool
	}{
		{"another id and time", "2030-01-01T00:00:00Z " + a, "2031-02-03T04:05:06.789Z " + b, true},
		{"lines left out", "first\n…\nlast\n", "first\n2\n3\nlast\n", true},
		{"no line to leave out", "first\n…\nlast\n", "first\nlast\n", false},
		{"another word", "approved\n", "drifted\n", false},
		{"another digest", "tp1:7cfed04dd315\n", "tp1:155fdec0a26b\n", false},
		{"one more line", "ok\n", "ok\nwarning\n", false},
		{"output where the page has none", "", "error\n", false},
		{"two ids for one", a + a, b + c, false},
		{"one id for two", a + b, c + c, false},
	} {
		if got := (values{}).match(test.shown, test.output); got != test.matches {
			t.Errorf("%s: match is %v", test.name, got)
		}
	}
}

func TestCommandGetsNoAddressThatThePageDidNotStart(t *testing.T) {
	started := values{"127.0.0.1:3001": "127.0.0.1:40001"}
	if filled, err := started.fill("scan --url 127.0.0.1:3001"); err != nil || filled != "scan --url 127.0.0.1:40001" {
		t.Errorf("got %q, %v", filled, err)
	}
	if _, err := started.fill("scan --url 127.0.0.1:3002"); err == nil {
		t.Error("an unknown address is let through")
	}
}
