package guide

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// A block is fenced text, and its place in a page.
type block struct {
	place, language, text string
}

var fences = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func blocksOf(t *testing.T, page string) []block {
	t.Helper()
	content, err := os.ReadFile(page)
	rig.Must(t, err)
	text := string(content)
	var blocks []block
	for _, at := range fences.FindAllStringSubmatchIndex(text, -1) {
		place := fmt.Sprintf("%s:%d", filepath.Base(page), 1+strings.Count(text[:at[0]], "\n"))
		blocks = append(blocks, block{place: place, language: text[at[2]:at[3]], text: text[at[4]:at[5]]})
	}
	if len(blocks) == 0 || 2*len(blocks) != strings.Count(text, "```") {
		t.Fatalf("%s has no block, or one that is indented or left open", page)
	}
	return blocks
}

// A step is a command, and the output that the page shows for it.
type step struct {
	command, shown string
}

var prompt = regexp.MustCompile(`(?m)^\$ `)

func (b block) steps(t *testing.T) []step {
	t.Helper()
	parts := prompt.Split(b.text, -1)
	if parts[0] != "" {
		t.Fatalf("%s: a console block must start with a command", b.place)
	}
	var steps []step
	for _, part := range parts[1:] {
		command, shown, _ := strings.Cut(part, "\n")
		steps = append(steps, step{command, shown})
	}
	return steps
}
