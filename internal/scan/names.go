package scan

import (
	"fmt"
	"strings"
	"unicode"

	"toolpin/internal/strictjson"
)

func (s *scanner) checkName() {
	if s.Kind == instructionsKind {
		return
	}
	s.path = append(s.path, "name")
	defer func() { s.path = s.path[:0] }()
	name := short(s.Name)
	if others := s.otherServers(key{s.Kind, s.Name}); others != "" {
		s.report(duplicateName, name, "A %s of the same name is on %s.", s.Kind, others)
	}
	for _, o := range s.index.byShape[key{s.Kind, shape(s.Name)}] {
		if strings.ToLower(o.name) != strings.ToLower(s.Name) { //nolint:staticcheck // EqualFold equates look-alikes such as ſ and s.
			s.report(lookAlikeName, name, "The name looks like %+q on %s, but is spelled %+q.", short(o.name), short(o.server), name)
			return
		}
	}
	if isDisguised(s.Name) {
		s.report(lookAlikeName, name, "The name has characters that only look like ASCII: %+q.", name)
	}
	if o, found := s.similar(); found {
		s.report(similarName, name, "The name is nearly that of %s on %s.", short(o.name), short(o.server))
	}
}

// isDisguised reports whether a name mixes ASCII letters with others that pass for them. Accents do not count.
func isDisguised(name string) bool {
	return strings.ContainsFunc(name, isAlphanumeric) && strictjson.IsASCII(plain(name)) && strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII && unicode.IsLetter(r) && (!unicode.Is(unicode.Latin, r) || r >= 'Ａ')
	})
}

func (s *scanner) similar() (owner, bool) {
	form := letters(s.Name)
	candidates := append([]owner(nil), s.index.byLetters[key{s.Kind, form}]...)
	for near := range neighbours(form) {
		candidates = append(candidates, s.index.byNearness[key{s.Kind, near}]...)
	}
	for _, o := range candidates {
		if o.name != s.Name && !s.index.has(s.Server, key{s.Kind, o.name}) {
			return o, true
		}
	}
	return owner{}, false
}

// otherServers words who else has a name, or returns "".
func (s *scanner) otherServers(k key) string {
	servers := s.index.servers[k]
	count := len(servers)
	if s.index.has(s.Server, k) {
		count--
	}
	if count == 0 {
		return ""
	}
	first := servers[0]
	if first == s.Server {
		first = servers[1]
	}
	if count > 1 {
		return fmt.Sprintf("%s and %d more", short(first), count-1)
	}
	return short(first)
}

// checkMentions finds the names of tools that only other servers have. A text that
// is nothing but such a name, like a key or an enum value, says nothing about the tool.
func (s *scanner) checkMentions(text string) {
	if len(s.index.servers) == 0 {
		return
	}
	for start, end := range runs(text, func(r rune) bool { return isAlphanumeric(r) || r == '_' || r == '-' || r == '.' }) {
		if end-start == len(text) || end-start > maxNameBytes {
			continue
		}
		name := s.toolNamed(strings.Trim(text[start:end], "_-."))
		meantAsTool := name != "" && (isCompound(name) || strings.HasPrefix(strings.TrimLeft(text[end:], "`'\" "), "tool"))
		if !meantAsTool || s.isOwn(name) {
			continue
		}
		s.report(foreignTool, excerpt(text, start, end), "Mentions %s, a tool of %s.", name, s.otherServers(key{toolKind, name}))
		return
	}
}

const maxNameBytes = 256

// toolNamed returns the known tool that an identifier names, also in the forms
// that clients give it, such as mcp__mail__send_email and mail.send_email.
func (s *scanner) toolNamed(identifier string) string {
	separators := "."
	if strings.HasPrefix(identifier, "mcp_") {
		separators = "._"
	}
	for s.index.servers[key{toolKind, identifier}] == nil {
		at := strings.IndexAny(identifier, separators)
		if at < 0 {
			return ""
		}
		identifier = identifier[at+1:]
	}
	return identifier
}

// isCompound tells a name like send_email or sendEmail from a plain word like search.
func isCompound(name string) bool {
	return strings.ContainsAny(name, "_-.") || strings.ContainsFunc(name[1:], unicode.IsUpper)
}

// isOwn reports whether name is one of the server's own tools, or this one's argument.
func (s *scanner) isOwn(name string) bool {
	if s.arguments == nil {
		s.arguments = map[string]bool{}
		for argument := range s.Value.Get("inputSchema").Get("properties").Members() {
			s.arguments[argument] = true
		}
	}
	return name == s.Name || s.arguments[name] || s.index.has(s.Server, key{toolKind, name})
}
