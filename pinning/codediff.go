package pinning

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"toolpin/internal/printable"
)

// A bundle can be megabytes on one line, so the list of changes has this many of its edits, and this much of each.
const maxEdits, editBytes, editMargin = 8, 400, 40

// codeChanges returns the change to an app's code, the hosts that are new in it, and its first edits.
// whole has every edit, for the unified diff.
func codeChanges(change Difference, before, after string, knowsBefore bool) (changes []Difference, whole string) {
	changes = []Difference{change}
	add := func(sentence, before, after string) {
		changes = append(changes, Difference{Path: change.Path, Class: Text, Sentence: sentence, Before: before, After: after})
	}
	known := map[string]bool{}
	newHosts(before, known)
	if hosts := newHosts(after, known); hosts != nil {
		const most = 40
		add(fmt.Sprintf("hosts that the code names, beyond any seen in the approved code: %d", len(hosts)), "", strings.Join(hosts[:min(len(hosts), most)], " "))
	}
	if !knowsBefore {
		add("the code starts with", "", excerpt(after, 0))
		return changes, hunks(nil, []string{after}, []lcs.Diff{{ReplEnd: 1}})
	}
	a, b := statements(before), statements(after)
	edits := lcs.DiffLines(a, b)
	for i, edit := range edits[:min(len(edits), maxEdits)] {
		lead := strings.Join(a[max(edit.Start-editMargin, 0):edit.Start], "")
		removed, added := lead+strings.Join(a[edit.Start:edit.End], ""), lead+strings.Join(b[edit.ReplStart:edit.ReplEnd], "")
		same := 0
		for same < min(len(removed), len(added)) && removed[same] == added[same] {
			same++
		}
		sentence := fmt.Sprintf("edit %d of %d in the code: %d bytes out, %d in", i+1, len(edits), len(removed)-len(lead), len(added)-len(lead))
		add(sentence, excerpt(removed, same), excerpt(added, same))
	}
	if len(edits) > maxEdits {
		add(fmt.Sprintf("only the first %d edits are listed; the unified diff has all", maxEdits), "", "")
	}
	return changes, hunks(a, b, edits)
}

// hunks spells each edit whole. Line numbers would say nothing of a bundle, so a hunk has its number instead.
func hunks(before, after []string, edits []lcs.Diff) string {
	var text strings.Builder
	write := func(sign string, pieces []string) {
		for line := range strings.Lines(printable.Text(strings.Join(pieces, ""))) {
			text.WriteString(sign + strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	text.WriteString("--- approved code\n+++ observed code\n")
	for i, edit := range edits {
		fmt.Fprintf(&text, "@@ edit %d of %d @@\n", i+1, len(edits))
		write("-", before[edit.Start:edit.End])
		write("+", after[edit.ReplStart:edit.ReplEnd])
	}
	return text.String()
}

func excerpt(code string, at int) string {
	from := max(at-editMargin, 0)
	return printable.Text(printable.Clip(code[from:], editBytes))
}

// statements cuts code into pieces that stay the same when it is edited elsewhere.
func statements(code string) (pieces []string) {
	for code != "" {
		end := strings.IndexAny(code, "\n;{}>") + 1
		if end == 0 {
			end = len(code)
		}
		pieces, code = append(pieces, code[:end]), code[end:]
	}
	return pieces
}

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+`)

// newHosts returns the hosts of the URLs in code that are not known yet, and makes them known.
func newHosts(code string, known map[string]bool) (hosts []string) {
	const longest = 253
	for _, rest := range strings.Split(code, "://")[1:] {
		if host := hostName.FindString(rest[:min(len(rest), longest)]); host != "" && !known[host] {
			hosts, known[host] = append(hosts, host), true
		}
	}
	return hosts
}
