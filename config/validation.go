package config

import "cmp"

// Validation says what becomes of data that does not fit the server's schema.
type Validation struct {
	Pos
	// repair corrects a quoted number, a stray null and the like before the checks. Omitted: the server's, else strict.
	Arguments string `yaml:"arguments" enum:"strict,repair"`
	// audit delivers a result that does not fit, and records that. Omitted: the server's, else strict.
	Results string `yaml:"results" enum:"strict,audit"`
}

// RepairsArguments reports whether a tool's arguments are repaired.
func (s *Server) RepairsArguments(t *Tool) bool {
	return cmp.Or(t.Validation.Arguments, s.Validation.Arguments) == "repair"
}

// AuditsResults reports whether a tool's results are delivered whether or not they fit.
func (s *Server) AuditsResults(t *Tool) bool {
	return cmp.Or(t.Validation.Results, s.Validation.Results) == "audit"
}

// ReadsPatternsBothWays reports whether data may fit the server's schemas with unicodePatterns or without.
func (s *Server) ReadsPatternsBothWays() bool { return !s.has("unicodePatterns") }
