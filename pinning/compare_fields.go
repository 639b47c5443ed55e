package pinning

import (
	"regexp"
	"slices"

	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

// field adds the changes to one top-level field of a tool or prompt.
func (c *comparison) field(kind Kind, key string, p pair) {
	count := len(c.found)
	switch {
	case key == "description" || key == "title":
		c.text(p, key)
	case key == "icons" && areIcons(p.after):
		c.add(p, Icons, "icons %s", p.verb())
	case kind == Tool && key == "inputSchema":
		c.schema(p, place{noun: "argument", root: "input schema", monotone: true, provable: isLocal(p.before) && isLocal(p.after)})
	case kind == Tool && key == "outputSchema":
		c.schema(p, place{noun: "output field", root: "output schema", output: true})
	case kind == Tool && key == "annotations" && p.either(strictjson.Object):
		for hint, p := range p.members() {
			c.annotation(hint, p)
		}
	case kind == Prompt && key == "arguments" && p.either(strictjson.Array):
		c.promptArguments(p)
	case kind.HasFiles():
		c.fileField(kind, key, p)
	}
	if len(c.found) == count {
		c.data(p)
	}
}

func (c *comparison) data(p pair) {
	if !p.both(strictjson.Object) {
		c.value(p, Other, named(p.path))
		return
	}
	for _, member := range p.members() {
		c.data(member)
	}
}

// hintSentences words a hint's departure from its default, and its return.
var hintSentences = map[string][2]string{
	"readOnlyHint":    {"now claims to be read-only", "no longer read-only"},
	"destructiveHint": {"now claims not to be destructive", "may now be destructive"},
	"idempotentHint":  {"now claims to be idempotent", "no longer idempotent"},
	"openWorldHint":   {"now claims not to reach outside systems", "may now reach outside systems"},
}

func (c *comparison) annotation(key string, p pair) {
	sentences, isHint := hintSentences[key]
	switch {
	case key == "title":
		c.text(p, "display title")
	case !isHint || !p.either(strictjson.Bool):
		c.data(p)
	case p.after.Exists():
		p.before = reparse(annotations[key].silent[0])
		c.add(p, Hints, "%s", sentences[0])
	default:
		p.after = reparse(annotations[key].silent[0])
		c.add(p, Hints, "%s", sentences[1])
	}
}

var iconFields = map[string]*regexp.Regexp{
	"src":      regexp.MustCompile(`^"(https://[\w.~:/?#@!$&()*+,;=%-]{1,1000}|data:image/[a-z.+-]{1,24};base64,[A-Za-z0-9+/=]+)"$`),
	"mimeType": regexp.MustCompile(`^"image/[a-z.+-]{1,24}"$`),
	"sizes":    regexp.MustCompile(`^\[("(any|\d{1,5}x\d{1,5})",?)*\]$`),
	"theme":    regexp.MustCompile(`^"(light|dark)"$`),
}

// areIcons reports whether a canonical value is absent or holds only well-formed icons, which leave no room for prose.
func areIcons(v strictjson.Value) bool {
	for icon := range v.Elements() {
		if icon.Kind() != strictjson.Object {
			return false
		}
		for key, value := range icon.Members() {
			if form := iconFields[key]; form == nil || !form.MatchString(value.Raw()) {
				return false
			}
		}
	}
	return !v.Exists() || v.Kind() == strictjson.Array
}

// promptArguments matches arguments by name. It adds nothing if names cannot tell them apart.
func (c *comparison) promptArguments(p pair) {
	before, beforeOrder := argumentsByName(p.before)
	after, afterOrder := argumentsByName(p.after)
	if len(before) != p.before.Len() || len(after) != p.after.Len() {
		return
	}
	for _, name := range afterOrder {
		c.promptArgument(pair{p.path, before[name], after[name]}.at(name), named(printable.Clip(name, 128)))
	}
	for _, name := range beforeOrder {
		if !after[name].Exists() {
			c.add(pair{path: p.path, before: before[name]}.at(name), Other, "argument %s removed", named(printable.Clip(name, 128)))
		}
	}
	beforeOrder = slices.DeleteFunc(beforeOrder, func(name string) bool { return !after[name].Exists() })
	if !slices.Equal(beforeOrder, slices.DeleteFunc(afterOrder, func(name string) bool { return !before[name].Exists() })) {
		c.add(p, Other, "arguments reordered")
	}
}

func argumentsByName(list strictjson.Value) (byName map[string]strictjson.Value, order []string) {
	byName = map[string]strictjson.Value{}
	for argument := range list.Elements() {
		if name := argument.Get("name").Text(); name != "" {
			byName[name], order = argument, append(order, name)
		}
	}
	return byName, order
}

func (c *comparison) promptArgument(p pair, name string) {
	if !p.before.Exists() {
		c.newProperty(p, place{noun: "argument", monotone: true}, name, p.after.Get("required").IsTrue())
		return
	}
	for key, member := range p.members() {
		switch {
		case key == "description" || key == "title":
			c.text(member, key+" of argument "+name)
		case key == "required" && member.after.IsTrue():
			c.add(member, Other, "argument %s is now required", name)
		case key == "required" && member.before.IsTrue():
			c.add(member, Widened, "argument %s is now optional", name)
		default:
			c.data(member)
		}
	}
}
