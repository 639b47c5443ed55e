package pinning

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"toolpin/internal/printable"
	"toolpin/internal/resource"
	"toolpin/internal/strictjson"
)

// A fileChange is what a [Difference] needs to show a file's text. The digest is empty on a side that has no such file.
type fileChange struct {
	name, before, after string
}

// fileField adds the changes to a top-level field of a skill or an app, if it has wording for that field.
func (c *comparison) fileField(kind Kind, key string, p pair) {
	switch {
	case kind == Skill && key == "frontmatter" && p.both(strictjson.Object):
		for name, field := range p.members() {
			if name == "description" {
				c.text(field, name)
			} else {
				c.data(field)
			}
		}
	case kind == Skill && key == "resources" && p.both(strictjson.Array):
		c.skillFiles(p)
	case kind == App && key == listedKey:
		c.policy(p)
	case kind == App && key == contentsKey:
		before, after := slices.Collect(p.before.Elements()), slices.Collect(p.after.Elements())
		items := max(len(before), len(after))
		before, after = append(before, make([]strictjson.Value, items-len(before))...), append(after, make([]strictjson.Value, items-len(after))...)
		for i := range items {
			c.appItem(pair{fmt.Sprintf("%s[%d]", p.path, i), before[i], after[i]})
		}
	}
}

// newFiles adds each file of a new skill or app, so that a review can show its text.
func (c *comparison) newFiles(kind Kind, p pair) {
	files := p.get(fileKeys[kind])
	switch kind {
	case Skill:
		c.skillFiles(files)
	case App:
		for i, item := range files.after.Numbered() {
			c.file(pair{path: fmt.Sprintf("%s[%d]", files.path, i), after: item}, "code")
		}
	}
}

func (c *comparison) skillFiles(p pair) {
	files := map[string]pair{}
	for file := range p.before.Elements() {
		files[file.Get("uri").Text()] = pair{before: file}
	}
	for file := range p.after.Elements() {
		uri := file.Get("uri").Text()
		files[uri] = pair{before: files[uri].before, after: file}
	}
	for _, uri := range slices.Sorted(maps.Keys(files)) {
		file := pair{p.path, files[uri].before, files[uri].after}.at(uri)
		changed := c.file(file, "file "+named(printable.Clip(uri, 256)))
		for key, member := range file.members() {
			if key != "uri" && (!changed || key != "digest" && key != "size") {
				c.data(member)
			}
		}
	}
}

func (c *comparison) appItem(p pair) {
	c.file(p, "code")
	for key, member := range p.members() {
		if key != "digest" && key != "size" {
			c.policy(member)
		}
	}
}

// file adds a change to a file's bytes, and reports whether there is one.
func (c *comparison) file(p pair, name string) bool {
	digest, size := p.get("digest"), p.get("size")
	if !digest.differs() || c.isFull() {
		return digest.differs()
	}
	var sizes []string
	for _, v := range []strictjson.Value{size.before, size.after} {
		if v.Exists() {
			sizes = append(sizes, brief(v))
		}
	}
	c.add(pair{p.path, digest.before, digest.after}, Text, "%s %s (%s bytes)", name, digest.verb(), cmp.Or(strings.Join(sizes, " to "), "?"))
	c.found[len(c.found)-1].file = &fileChange{name, strings.ToLower(digest.before.Text()), strings.ToLower(digest.after.Text())}
	return true
}

// policy adds the changes to what a host lets an app do. A new domain or permission widens that.
func (c *comparison) policy(p pair) {
	gained := slices.DeleteFunc(slices.Collect(p.after.Elements()), func(v strictjson.Value) bool { return strings.Contains(p.before.Raw(), v.Raw()) })
	switch {
	case p.either(strictjson.Object) && p.before.Len()+p.after.Len() > 0:
		count := len(c.found)
		for _, member := range p.members() {
			c.policy(member)
		}
		if len(c.found) == count {
			c.data(p)
		}
	case strings.Contains(p.path, ".ui.permissions.") && !p.before.Exists():
		c.add(p, Widened, "asks for the permission %s", named(p.path[strings.LastIndexByte(p.path, '.')+1:]))
	case strings.Contains(p.path, ".ui.csp.") && len(gained) > 0:
		var domains []string
		for _, domain := range gained {
			domains = append(domains, brief(domain))
		}
		c.add(p, Widened, "%s also allows %s", named(p.path), some(domains))
	default:
		c.data(p)
	}
}

// ShowTexts puts each file's text in the place of its digest, where texts has what it takes.
func (d *Diff) ShowTexts(texts resource.Texts) {
	changes := make([]Difference, 0, len(d.Changes))
	for _, change := range d.Changes {
		f := change.file
		if f == nil || f.after == "" {
			changes = append(changes, change)
			continue
		}
		before, knowsBefore := texts[f.before]
		after, knowsAfter := texts[f.after]
		switch {
		case !knowsAfter:
			change.Sentence += "; toolpin has not seen it as text"
			changes = append(changes, change)
			continue
		case f.before != "" && !knowsBefore:
			change.Sentence += "; toolpin has not seen the approved text"
		}
		if d.Kind == App {
			listed, whole := codeChanges(change, before, after, knowsBefore)
			changes, d.Unified = append(changes, listed...), d.Unified+whole
			continue
		}
		change.Before, change.After = printable.Text(before), printable.Text(after)
		changes = append(changes, change)
		name := printable.Line(f.name)
		d.Unified += udiff.Unified("approved "+name, "observed "+name, change.Before, change.After)
	}
	d.Changes = changes
}
