package scan

import "strings"

// Takes returns what the argument of a catch_all finding takes, such as "any URL", and "" for any other finding.
func (f Finding) Takes() string {
	if f.Rule != catchAll.id {
		return ""
	}
	// The argument's name comes before toolpin's own words, so only the last match counts.
	const verb = " takes "
	what, _, _ := strings.Cut(f.Message[strings.LastIndex(f.Message, verb)+len(verb):], ",")
	return what
}
