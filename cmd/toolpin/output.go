package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"toolpin/internal/codec"
	"toolpin/internal/printable"
)

// A page is a command's output for people. What is written to it stays text, whoever wrote it.
type page struct{ bytes.Buffer }

// line writes one line.
func (p *page) line(format string, args ...any) {
	p.WriteString(printable.Line(fmt.Sprintf(format, args...)) + "\n")
}

// block writes text that has lines of its own.
func (p *page) block(text string) {
	p.WriteString(printable.Text(strings.TrimSuffix(text, "\n")) + "\n")
}

// table returns a function that writes one row for each item under headings, or the line none.
func table[T any](none, headings string, row func(T) []string) func(*page, []T) {
	return func(p *page, items []T) {
		if len(items) == 0 {
			p.line("%s", none)
			return
		}
		columns := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
		fmt.Fprintln(columns, strings.ReplaceAll(headings, " ", "\t"))
		for _, item := range items {
			cells := row(item)
			for i := range cells {
				cells[i] = printable.Line(cmp.Or(cells[i], "-"))
			}
			fmt.Fprintln(columns, strings.Join(cells, "\t"))
		}
		_ = columns.Flush() // A buffer takes every write.
	}
}

// show prints value as JSON under --output json, and otherwise what text writes.
func show(cmd *cobra.Command, value any, text func(*page)) error {
	var p page
	if flag(cmd, "output") != "json" {
		text(&p)
		_, err := p.WriteTo(cmd.OutOrStdout())
		return err
	}
	_, err := escaping{cmd.OutOrStdout()}.Write(codec.Pretty(value))
	return err
}

// escaping spells out hidden characters in whole lines of JSON or of a log.
type escaping struct{ io.Writer }

func (e escaping) Write(text []byte) (int, error) {
	_, err := io.WriteString(e.Writer, printable.Text(string(text)))
	return len(text), err
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func commas[S ~[]T, T ~string](items S) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ",")
}

// showYAML prints YAML documents as they are, or as JSON documents under --output json.
func showYAML(cmd *cobra.Command, text []byte) error {
	if flag(cmd, "output") != "json" {
		_, err := cmd.OutOrStdout().Write(text)
		return err
	}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document any
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && document != nil {
			err = show(cmd, document, nil)
		}
		if err != nil {
			return err
		}
	}
}

// showFindings is [show] for a command that exits with 1 if it has found something.
func showFindings(cmd *cobra.Command, value any, found bool, text func(*page)) error {
	if err := show(cmd, value, text); err != nil || !found {
		return err
	}
	return errFinding
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// quoteIfNeeded keeps a value in a line of key=value from passing for further keys.
func quoteIfNeeded(value string) string {
	if strings.ContainsAny(value, ` ="`) {
		return strconv.Quote(value)
	}
	return value
}
