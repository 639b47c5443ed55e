package main

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"toolpin/internal/admin"
	"toolpin/pinning"
)

const (
	// margin is the width of the column of classes, and textWidth what is left of 100 columns.
	margin    = 13
	textWidth = 85
	// contextWords is how many unchanged words stand on each side of an edit.
	contextWords = 6
)

func showChange(p *page, c admin.Change) {
	showWrapped(p, "  "+string(c.Class), "", c.Sentence)
	if c.Told {
		return
	}
	if c.IsImage() {
		// An image's name is copied and searched for, so it stays on one line.
		p.line("%*s- %s", margin, "", cmp.Or(c.Before, "none"))
		p.line("%*s+ %s", margin, "", c.After)
		return
	}
	hunks := [][2]string{{c.Before, c.After}}
	if c.Words != nil && !json.Valid([]byte(c.After)) {
		hunks = hunksOf(c.Words)
	}
	for _, hunk := range hunks {
		for i, sign := range []string{"- ", "+ "} {
			text := foldJSON(hunk[i])
			if c.Class == pinning.Whitespace {
				text = strings.ReplaceAll(text, "\n", `\n`)
			}
			for line := range strings.Lines(text) {
				showWrapped(p, "", sign, strings.TrimSuffix(line, "\n"))
			}
		}
	}
}

// hunksOf returns each group of edits, before and after, without the long stretches that did not change.
func hunksOf(spans []admin.Span) (hunks [][2]string) {
	var before, after strings.Builder
	both := func(text string) { before.WriteString(text); after.WriteString(text) }
	for i, span := range spans {
		before.WriteString(span.Removed)
		after.WriteString(span.Added)
		words := strings.SplitAfter(span.Same, " ")
		if len(words) <= 3*contextWords {
			both(span.Same)
			continue
		}
		if i > 0 {
			both(strings.Join(words[:contextWords], "") + "…")
			hunks = append(hunks, [2]string{before.String(), after.String()})
			before.Reset()
			after.Reset()
		}
		if i == len(spans)-1 {
			return hunks
		}
		both("… " + strings.Join(words[len(words)-contextWords-1:], ""))
	}
	return append(hunks, [2]string{before.String(), after.String()})
}

var (
	// innermost matches an indented object or array that holds no other.
	innermost = regexp.MustCompile(`[\[{]\n(?:.*[^\[{\n]\n)*? *[\]}]`)
	lineBreak = regexp.MustCompile(`\n *`)
)

// foldJSON puts each short, innermost object or array of indented JSON on one line. It leaves other text alone.
func foldJSON(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return innermost.ReplaceAllStringFunc(text, func(block string) string {
		if line := lineBreak.ReplaceAllString(block, " "); len(line) <= 72 {
			return line
		}
		return block
	})
}

// showWrapped writes a line of others' text in rows that each start with the margin and
// the sign, so that no part of it can pass for toolpin's own. It breaks after a space where it can.
func showWrapped(p *page, label, sign, text string) { wrap(p, label, sign, text, textWidth) }

// showRow is [showWrapped] for a text with no sign, which also takes the sign's columns. The space that ends a row needs none.
func showRow(p *page, label, text string) { wrap(p, label, "", text, textWidth+len("+  ")) }

func wrap(p *page, label, sign, text string, width int) {
	hang := strings.Repeat(" ", min(len(text)-len(strings.TrimLeft(text, " ")), textWidth/2))
	for rest, indent := []rune(text), ""; ; label, indent = "", hang {
		end := min(len(rest), width-len(indent))
		for at := end; end < len(rest) && at > end/2; at-- {
			if rest[at-1] == ' ' {
				end = at
				break
			}
		}
		p.line("%s", strings.TrimRight(label+strings.Repeat(" ", max(margin-len(label), 0))+sign+indent+string(rest[:end]), " "))
		if rest = rest[end:]; len(rest) == 0 {
			return
		}
	}
}
