package config

import (
	"fmt"
	"reflect"
	"strings"
)

const keysIntroduction = "<!-- Generated from the structs in config/ by `go generate ./config`. Edit those, not this page. -->" + `

# Configuration keys

The config is one YAML or JSON file. An unknown key is an error, except that top-level keys that start with ´x-´ are
ignored, so they can hold YAML anchors. A list with no value is empty, which is not the same as omitted: an empty ´allow´
allows nothing.

For completion and checks in an editor, point it at [toolpin.schema.json](../../config/toolpin.schema.json). In JSON, that is a
top-level ´$schema´ key. With the YAML language server, it is this first line:

´´´yaml
# yaml-language-server: $schema=toolpin.schema.json
´´´

| Type | Written as |
|---|---|
| duration | A number and a unit: ´250ms´, ´30s´, ´5m´, ´24h´ |
| size | Bytes, or a whole number of ´KiB´, ´MiB´ or ´GiB´: ´8MiB´ |
| path | A file. A relative path starts at the config file's folder. |
| glob | Text in which ´*´ stands for any run of characters; case counts. Quote one that starts with ´*´. |
| date | ´YYYY-MM-DD´ |
| time zone | An IANA name: ´Europe/Berlin´ |
`

// keyReference writes one table for each section of the config.
func keyReference(c comments) []byte {
	page := []byte(strings.ReplaceAll(keysIntroduction, "´", "`"))
	sections := sectionsOf(reflect.TypeFor[Config](), c)
	anchors := map[reflect.Type]string{}
	for _, s := range sections {
		anchors[s.t] = strings.ToLower(strings.NewReplacer(".", "", "[]", "").Replace(s.paths[0]))
	}
	for _, s := range sections {
		if s.paths[0] == "" {
			page = append(page, "\n## Top level\n\n"...)
		} else {
			page = fmt.Appendf(page, "\n## `%s`\n\n", s.paths[0])
		}
		if len(s.paths) > 1 {
			page = fmt.Appendf(page, "Also `%s`.\n\n", strings.Join(s.paths[1:], "`, `"))
		}
		page = append(page, "| Key | Type | Default | Meaning |\n|---|---|---|---|\n"...)
		for _, k := range c.keys(s.t) {
			meaning := strings.ReplaceAll(k.meaning, "|", `\|`)
			page = fmt.Appendf(page, "| `%s` | %s | %s | %s |\n", k.name, typeCell(k.t, k.field, anchors), defaultCell(k), meaning)
		}
	}
	return page
}

func typeCell(t reflect.Type, f field, anchors map[reflect.Type]string) string {
	s, scalar := scalarOf(t)
	switch {
	case scalar && len(f.enum) > 0:
		return "`" + strings.Join(f.enum, "`, `") + "`"
	case scalar:
		return s.name + rangeOf(t, f)
	case t.Kind() == reflect.Struct:
		return fmt.Sprintf("[section](#%s)", anchors[t])
	default:
		return map[reflect.Kind]string{reflect.Slice: "list of ", reflect.Map: "map of name to "}[t.Kind()] + typeCell(t.Elem(), f, anchors)
	}
}

func rangeOf(t reflect.Type, f field) string {
	switch {
	case f.max > 0 && f.max == f.min:
		return fmt.Sprintf(", only %v", spellBound(f.max, t))
	case f.max > 0 && f.min <= 1 && t.PkgPath() != "":
		return fmt.Sprintf(", up to %v", spellBound(f.max, t))
	case f.max > 0:
		return fmt.Sprintf(", %v to %v", spellBound(f.min, t), spellBound(f.max, t))
	case f.min > 1:
		return fmt.Sprintf(", at least %v", spellBound(f.min, t))
	case f.min == 1:
		return ", above 0"
	default:
		return ""
	}
}

func defaultCell(k describedKey) string {
	switch {
	case k.required:
		return "required"
	case k.preset == nil:
		return ""
	case k.t.Kind() == reflect.Slice:
		return "`" + strings.ReplaceAll(fmt.Sprint(k.preset), " ", ", ") + "`"
	default:
		return fmt.Sprintf("`%v`", k.preset)
	}
}
