package config

import (
	"toolpin/internal/vary"
)

// Variation is text in a tool's definition that changes by design.
type Variation struct {
	Pos
	// The place in the definition: a text such as `description`, or an enum such as `inputSchema.properties.project.enum`.
	Path string `yaml:"path" required:"true"`
	// A regular expression of bounded length. Only what it matches may differ, where the approved definition has a match.
	Pattern string `yaml:"pattern" required:"true"`

	rule *vary.Rule
}

func (v *Variation) check(p *Problems) {
	if v.Path == "" || v.Pattern == "" {
		return
	}
	path, err := vary.ParsePath(v.Path)
	if err != nil {
		p.add(v.At("path"), err.Error(), "%q is not a place that may vary", v.Path)
		return
	}
	if v.rule, err = vary.Compile(path, v.Pattern); err != nil {
		p.add(v.At("pattern"), "", "varies cannot use the pattern `%s`: %v", v.Pattern, err)
	}
}

// Variations returns the rules of a tool's `varies`. A nil Server has none.
func (s *Server) Variations(tool string) (rules vary.Rules) {
	if s == nil {
		return nil
	}
	if t := s.Tool(tool); t != nil {
		for _, v := range t.Varies {
			rules = append(rules, v.rule)
		}
	}
	return rules
}
