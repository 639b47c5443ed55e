package pinning

import (
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/resource"
	"toolpin/internal/strictjson"
)

// An app's definition has two parts, which travel apart: the _meta of its entry in a list
// of resources, and the items that a read returns, with a digest in place of their code.
const listedKey, contentsKey = "listed", "contents"

var appParts = []string{listedKey, contentsKey}

// AppOf returns as much of an app's definition as the given parts show. Either part may be missing.
func AppOf(uri string, entry strictjson.Value, items []resource.Item) strictjson.Value {
	text := `{"uri":` + strictjson.Quote(uri)
	if meta := entry.Get("_meta"); meta.IsSet() && meta.Raw() != "{}" {
		text += `,"` + listedKey + `":` + meta.Raw()
	}
	var outlines []string
	for _, item := range items {
		outlines = append(outlines, outline(uri, item))
	}
	if outlines != nil {
		text += `,"` + contentsKey + `":[` + strings.Join(outlines, ",") + "]"
	}
	return reparse(text + "}")
}

// outline returns a content item with a digest in place of its code.
func outline(uri string, item resource.Item) string {
	members := []string{`"digest":"` + item.Digest + `"`, `"size":` + strconv.Itoa(len(item.Bytes))}
	for key, value := range item.Value.Members() {
		if key == "digest" || key == "size" || strings.HasPrefix(key, "+") {
			key = "+" + key // The server's own must not pass for toolpin's.
		}
		if value.IsSet() && key != "text" && key != "blob" && (key != "uri" || value.Text() != uri) {
			members = append(members, strictjson.Quote(key)+":"+value.Raw())
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func sameJSON(a, b strictjson.Value) bool {
	return a.Raw() == b.Raw() || a.Exists() && b.Exists() && slices.Equal(strictjson.AppendCanonical(nil, a), strictjson.AppendCanonical(nil, b))
}

// Covers reports whether a version of an app has each part that was seen.
func (v *Version) Covers(seen strictjson.Value) bool {
	if v == nil || v.Definition == "" {
		return false
	}
	held := v.Parse()
	return !slices.ContainsFunc(appParts, func(part string) bool {
		return seen.Get(part).Exists() && !sameJSON(seen.Get(part), held.Get(part))
	})
}

// complete gives each app of a listing the part that was not seen with it.
func (r *roster) complete(l *Listing) *Listing {
	if l.Kind == App {
		l.Entries = slices.Clone(l.Entries)
		for i, seen := range l.Entries {
			l.Entries[i] = r.slot(Key{l.Server, App, NameOf(App, seen)}).view.completed(seen)
		}
	}
	return l
}

// current returns the version to which a change in one part is added, or nil. What was rejected must not ride along.
func (p *Pin) current() *Version {
	if served := p.Version(p.Served); served != nil && served.Definition != "" && served.Ruling != Refused {
		return served
	}
	return p.Newest(Accepted)
}

// completed returns the known version that has what was seen, or else the one last served with that in it.
func (p *Pin) completed(seen strictjson.Value) strictjson.Value {
	if p == nil {
		return seen
	}
	if served := p.Version(p.Served); served.Covers(seen) {
		return served.Parse()
	}
	for _, ruling := range []Ruling{Accepted, Refused, Unreviewed} {
		if v := p.last(func(v *Version) bool { return v.Ruling == ruling && v.Covers(seen) }); v != nil {
			return v.Parse()
		}
	}
	if p.current() == nil {
		return seen
	}
	var patch strictjson.Patch
	for key, part := range p.current().Parse().Members() {
		if !seen.Get(key).Exists() {
			patch.Set(seen, key, part.Raw())
		}
	}
	return patch.Reparse(seen)
}
