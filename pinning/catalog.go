package pinning

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"toolpin/internal/resource"
	"toolpin/internal/strictjson"
)

// Catalog finds a server's skills and apps by any spelling of a URI. It shows the pins as they were when it was asked for.
type Catalog struct {
	// skills holds pins by their folders, and apps the known ones, both under a [resource.Key].
	skills map[string][]*Pin
	apps   map[string]bool
	// vouched holds the URIs of the apps that the baseline's tools name.
	vouched map[string]bool
	// manifests holds a [Manifest] by its version's digest.
	manifests sync.Map
}

// Catalog never waits for the store.
func (r *Registry) Catalog(server string) *Catalog { return r.roster(server).catalog() }

func (r *roster) catalog() *Catalog {
	if c := r.cataloged.Load(); c != nil {
		return c
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	c := &Catalog{skills: map[string][]*Pin{}, apps: map[string]bool{}, vouched: map[string]bool{}}
	for key, s := range r.slots {
		switch {
		case s.view == nil:
		case key.Kind == Skill:
			folder := folderOf(key.Name)
			c.skills[folder] = append(c.skills[folder], s.view)
		case key.Kind == App:
			c.apps[resource.Key(key.Name)] = true
		case key.Kind == Tool:
			c.addAppsOf(s.view)
		}
	}
	r.cataloged.Store(c)
	return c
}

func (c *Catalog) addAppsOf(tool *Pin) {
	for _, v := range tool.Versions {
		if mayHaveMeta := strings.Contains(v.Definition, "_meta") || strings.Contains(v.Definition, `\u00`); !mayHaveMeta {
			continue
		}
		for _, uri := range resource.AppsOf(v.Parse()) {
			c.apps[resource.Key(uri)] = true
			c.vouched[uri] = c.vouched[uri] || v.isFirstUse() && tool.NewSetup.IsZero()
		}
	}
}

// IsEmpty reports whether the server is known to have neither skills nor apps.
func (c *Catalog) IsEmpty() bool { return len(c.skills)+len(c.apps) == 0 }

// HasApp reports whether a URI may be that of an app that has a pin, or that a tool names.
func (c *Catalog) HasApp(uri string) bool {
	return len(c.apps) > 0 && slices.ContainsFunc(resource.Readings(uri), func(key string) bool { return c.apps[key] })
}

// SkillsOver returns the skills in whose folders a URI may lie, the innermost first.
func (c *Catalog) SkillsOver(uri string) (pins []*Pin) {
	if len(c.skills) == 0 {
		return nil
	}
	for _, key := range resource.Readings(uri) {
		// No folder is much longer than its skill's name.
		for key = key[:min(len(key), 4*maxNameBytes)]; key != ""; key = key[:max(strings.LastIndexByte(key, '/'), 0)] {
			pins = append(pins, c.skills[key]...)
		}
	}
	slices.SortFunc(pins, func(a, b *Pin) int { return cmp.Or(len(b.Name)-len(a.Name), a.compare(b.Key)) })
	return slices.Compact(pins)
}

// HasSkillAt reports whether a URI may be a skill's file. On a server that has skills,
// any file under the skill: scheme is, even if no entry has been seen for it.
func (c *Catalog) HasSkillAt(uri string) bool {
	isInFolder := func(key string) bool { return strings.HasPrefix(key, "skill:") && strings.Count(key, "/") > 1 }
	return len(c.skills) > 0 && (slices.ContainsFunc(resource.Readings(uri), isInFolder) || c.SkillsOver(uri) != nil)
}

// Manifest holds a skill's files under the [resource.Key] of each. Its folders are there too, with no files.
type Manifest map[string][]File

// Manifest returns that of a version of a skill. It is empty if the version is not held.
func (c *Catalog) Manifest(v *Version) Manifest {
	if v.Definition == "" {
		return nil
	}
	if known, ok := c.manifests.Load(v.Digest); ok {
		return known.(Manifest)
	}
	m := Manifest{}
	for _, f := range FilesOf(Skill, v.Parse()) {
		key := resource.Key(f.URI)
		m[key] = append(m[key], f)
		for at := strings.LastIndexByte(key, '/'); at > 0 && m[key[:at]] == nil; at = strings.LastIndexByte(key[:at], '/') {
			m[key[:at]] = []File{}
		}
	}
	c.manifests.Store(v.Digest, m)
	return m
}

func (m Manifest) files(uri string) (files []File) {
	for _, key := range resource.Readings(uri) {
		files = append(files, m[key]...)
	}
	// Where two files differ only in spelling, each has its own bytes.
	if at := slices.IndexFunc(files, func(f File) bool { return f.URI == uri }); at >= 0 {
		return files[at : at+1]
	}
	return files
}

// Has reports whether a URI may name one of the files or folders.
func (m Manifest) Has(uri string) bool {
	return slices.ContainsFunc(resource.Readings(uri), func(key string) bool { return m[key] != nil })
}

// Vouches reports whether the manifest has these bytes under a URI.
func (m Manifest) Vouches(uri string, content resource.Content) bool {
	return slices.ContainsFunc(m.files(uri), func(f File) bool { return f.Digest == content.Digest })
}

// FilesAt returns the files that a URI may name, in any version of any skill.
func (c *Catalog) FilesAt(uri string) (files []File) {
	for _, pin := range c.SkillsOver(uri) {
		for i := range pin.Versions {
			files = append(files, c.Manifest(&pin.Versions[i]).files(uri)...)
		}
	}
	return files
}

// Lists reports whether any version of any skill has these bytes under a URI.
func (c *Catalog) Lists(uri string, content resource.Content) bool {
	return slices.ContainsFunc(c.FilesAt(uri), func(f File) bool { return f.Digest == content.Digest })
}

// Amendments returns the entries that stand for a file whose bytes no version of an approved skill lists.
// A server can change a file and not its entry, or be read before it is listed again.
func (c *Catalog) Amendments(uri string, content resource.Content) (entries []strictjson.Value) {
	for _, pin := range c.SkillsOver(uri) {
		known := pin.last(func(v *Version) bool { return c.Manifest(v).Vouches(uri, content) }) != nil
		if known || pin.Newest(Accepted) == nil {
			continue
		}
		if entry := Amended(pin.current().Parse(), uri, content); entry.Raw() != pin.current().Definition {
			entries = append(entries, entry)
		}
	}
	return entries
}
