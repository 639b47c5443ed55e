package pinning

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/resource"
	"toolpin/internal/strictjson"
)

// The flags of a skill whose entry does not say what its files hold.
const (
	flagDynamic  = "its files are dynamic, so it cannot be pinned"
	flagManifest = "its entry does not list SKILL.md and each file of its folder once, with a sha256 digest"
)

const skillFile = "/skill.md"

var fileDigest = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

// File is a file of a skill, or the code of an app.
type File struct {
	URI, Digest string
	Size        int
	// entry is the file's place in its definition.
	entry strictjson.Value
}

// FilesOf returns the files that a definition names by their digests.
func FilesOf(kind Kind, definition strictjson.Value) (files []File) {
	list := definition.Get(fileKeys[kind])
	for entry := range list.Elements() {
		size, _ := strconv.Atoi(plainNumber(cmp.Or(entry.Get("size").Raw(), "0")))
		if digest := entry.Get("digest").Text(); digest != "" {
			files = append(files, File{cmp.Or(entry.Get("uri").Text(), definition.Get("uri").Text()), strings.ToLower(digest), size, entry})
		}
	}
	return files
}

// fileKeys holds the kinds that have files, and the key under which a definition lists them.
var fileKeys = map[Kind]string{Skill: "resources", App: contentsKey}

// HasFiles reports whether definitions of this kind name files, and are themselves named by a URI.
func (k Kind) HasFiles() bool { return fileKeys[k] != "" }

// Unpinnable says why no digest could vouch for the files of a skill. It returns "" for any other definition.
func Unpinnable(kind Kind, definition strictjson.Value) string {
	if kind != Skill {
		return ""
	}
	list, own := definition.Get("resources"), definition.Get("uri").Text()
	if _, _, found := definition.LookAlike("uri", "frontmatter", "resources"); found {
		return flagLookAlikeKey
	}
	if list.Text() == "dynamic" {
		return flagDynamic
	}
	folder, listed := folderOf(own), map[string]bool{}
	for _, f := range FilesOf(kind, definition) {
		_, _, ambiguous := f.entry.LookAlike("uri", "digest", "size")
		if ambiguous || !fileDigest.MatchString(f.Digest) || !f.entry.Get("uri").IsSet() || !isWithin(resource.Key(f.URI), folder) {
			return flagManifest
		}
		listed[f.URI] = true
	}
	if !listed[own] || len(listed) != list.Len() {
		return flagManifest
	}
	return ""
}

// folderOf returns the [resource.Key] of a skill's folder.
func folderOf(skill string) string { return strings.TrimSuffix(resource.Key(skill), skillFile) }

func isWithin(key, folder string) bool { return key == folder || strings.HasPrefix(key, folder+"/") }

// Amended returns a skill's entry as it would be with this content in one of its files.
// An entry that has no such file stays as it is.
func Amended(skill strictjson.Value, uri string, content resource.Content) strictjson.Value {
	files := FilesOf(Skill, skill)
	at := slices.IndexFunc(files, func(f File) bool { return f.URI == uri })
	if at < 0 {
		return skill
	}
	var patch strictjson.Patch
	patch.Set(files[at].entry, "digest", strictjson.Quote(content.Digest))
	patch.Set(files[at].entry, "size", strconv.Itoa(len(content.Bytes)))
	return patch.Reparse(skill)
}

// appendFiles writes a skill's files as a set, since a server lists them in whatever order its file system does.
func appendFiles(dst []byte, v strictjson.Value) []byte {
	if v.Kind() != strictjson.Array {
		return strictjson.AppendCanonical(dst, v)
	}
	return appendSet(dst, v)
}

// addUnpinnable counts a locked skill as drifted once it cannot be pinned.
func (v *Verification) addUnpinnable(lock *Lock, skills []strictjson.Value) {
	for _, skill := range skills {
		key := Key{v.Server, Skill, NameOf(Skill, skill)}
		if locked := lock.pins[key]; locked != nil && Unpinnable(Skill, skill) != "" {
			v.Diffs = append(v.Diffs, newDiff(key, Drifted, &locked[0], &Version{Digest: DigestOf(Skill, skill), Definition: skill.Raw()}))
			v.Absent = slices.DeleteFunc(v.Absent, func(absent Key) bool { return absent == key })
		}
	}
}
