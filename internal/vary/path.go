package vary

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/strictjson"
	"toolpin/schema"
)

// A Path is a place in a tool's definition where text may vary.
type Path struct {
	text  string
	steps []step
}

// A step is an object's key, or an array's index if that is not noIndex.
type step struct {
	key   string
	index int
}

const noIndex = -1

var (
	plainKey  = regexp.MustCompile(`^[\w$-]+$`)
	firstStep = regexp.MustCompile(`^(?:\.([\w$-]+)|\[(\d{1,6})\]|\[("(?:[^"\\]|\\.)*")\])`)

	errSyntax = errors.New(`write it as ` + "`toolpin pins diff`" + ` does: keys joined by dots, [0] for an element, ["a key"] for any other key`)
	errPlace  = errors.New("name a description, title, default, example or enum, as in inputSchema.properties.project.enum, or text under _meta")
	errNegate = errors.New("an enum under not or if cannot vary, since admitting more there would refuse good calls")
)

// ParsePath refuses a place whose text decides which calls are valid, but for an enum.
func ParsePath(text string) (Path, error) {
	p := Path{text: text}
	for rest := "." + text; rest != ""; {
		found := firstStep.FindStringSubmatch(rest)
		if found == nil {
			return Path{}, errSyntax
		}
		next := step{key: found[1], index: noIndex}
		if found[2] != "" {
			next.index, _ = strconv.Atoi(found[2])
		} else if found[3] != "" {
			key, err := strictjson.ParseString(found[3], strictjson.Ceiling)
			if err != nil {
				return Path{}, errSyntax
			}
			next.key = key.Text()
		}
		p.steps, rest = append(p.steps, next), rest[len(found[0]):]
	}
	return p, p.check()
}

func (p Path) check() error {
	switch first, rest := p.steps[0].key, p.steps[1:]; {
	case first == "inputSchema" || first == "outputSchema":
		return checkInSchema(rest)
	case len(rest) == 0 && (first == "description" || first == "title"),
		len(rest) == 1 && first == "annotations" && rest[0].key == "title",
		len(rest) > 0 && first == "_meta":
		return nil
	default:
		return errPlace
	}
}

func checkInSchema(steps []step) error {
	negated := false
	for len(steps) > 0 {
		keyword, rest := steps[0].key, steps[1:]
		switch position := schema.PositionOf(keyword); {
		case keyword == "enum" && len(rest) == 0 && negated:
			return errNegate
		case keyword == "default", keyword == "examples" && len(rest) > 0,
			len(rest) == 0 && slices.Contains([]string{"description", "title", "enum"}, keyword):
			return nil
		case position == schema.NoSchemas || len(rest) == 0:
			return errPlace
		case position == schema.NamedSchemas || rest[0].index != noIndex:
			rest = rest[1:]
		}
		steps, negated = rest, negated || keyword == "not" || keyword == "if"
	}
	return errPlace
}

// isEnum tells the keyword from a key of that name in a default or under _meta.
func (p Path) isEnum() bool {
	last := len(p.steps) - 1
	return p.steps[last].key == "enum" && p.parent().check() != nil && p.steps[0].key != "_meta"
}

// kind is that of a value that can vary at the path.
func (p Path) kind() strictjson.Kind {
	if p.isEnum() {
		return strictjson.Array
	}
	return strictjson.String
}

func (p Path) parent() Path { return Path{steps: p.steps[:len(p.steps)-1]} }

func (p Path) find(v strictjson.Value) strictjson.Value {
	for _, s := range p.steps {
		v = s.find(v)
	}
	return v
}

func (s step) find(v strictjson.Value) strictjson.Value {
	if s.index == noIndex {
		return v.Get(s.key)
	}
	for i, element := range v.Numbered() {
		if i == s.index {
			return element
		}
	}
	return strictjson.Value{}
}

// spell extends a path's text by a step.
func (s step) spell(path string) string {
	switch {
	case s.index != noIndex:
		return path + "[" + strconv.Itoa(s.index) + "]"
	case plainKey.MatchString(s.key):
		return strings.TrimPrefix(path+"."+s.key, ".")
	default:
		return path + "[" + strictjson.Quote(s.key) + "]"
	}
}
