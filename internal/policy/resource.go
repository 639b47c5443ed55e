package policy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"toolpin/config"
)

const maxURI = 64 << 10

const ambiguities = "a dot segment, a backslash, a control character, surrounding space, a doubled escape or an unclear host"

// A resource is a URI in the forms in which a server might read it. Each has its
// escapes decoded, and its scheme and host in normal form.
type resource struct {
	raw string
	// origin is the scheme and host. bare adds the path, and full the query and fragment.
	origin, bare, full string
	// loose holds bare as servers read it that make less of its authority.
	loose []string
	// ambiguous says that servers disagree on what the URI names.
	ambiguous bool
}

var (
	// The groups are the scheme, "//" and the authority, the path, and the rest, after RFC 3986, appendix B.
	uriParts    = regexp.MustCompile(`(?s)^([^:/?#]+:)?(//[^/?#]*)?([^?#]*)(.*)$`)
	uriEscape   = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	dotSegment  = regexp.MustCompile(`(?:^|[/:=])\.\.? *(?:[/;?#&]|$)`)
	slashes     = regexp.MustCompile(`//+`)
	portOfHost  = regexp.MustCompile(`:0*([0-9]*)$`)
	defaultPort = map[string]string{"http:": "80", "https:": "443", "ws:": "80", "wss:": "443", "ftp:": "21"}
)

func readResource(uri string) resource {
	groups := uriParts.FindStringSubmatch(uri)
	scheme, path := strings.ToLower(groups[1]), slashes.ReplaceAllString(unescape(groups[3]), "/")
	authority, clear := normalAuthority(scheme, groups[2])
	r := resource{raw: uri, origin: scheme + authority}
	if path == "" && defaultPort[scheme] != "" && !strings.HasSuffix(authority, "*") {
		path = "/"
	}
	r.bare, r.loose = r.origin+path, looseReadings(scheme, strings.TrimPrefix(authority, "//"), path)
	r.full = r.bare + unescape(groups[4])
	decoded := unescape(uri)
	isRelativeFile := scheme == "file:" && !strings.HasPrefix(path, "/") && !strings.HasSuffix(r.bare, "*")
	r.ambiguous = !clear || isRelativeFile ||
		strings.TrimSpace(uri) != uri || dotSegment.MatchString(decoded) || uriEscape.MatchString(decoded) ||
		strings.ContainsFunc(decoded, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
	return r
}

// looseReadings covers servers that ignore a file's host or take it for a folder, and those that ignore userinfo.
func looseReadings(scheme, authority, path string) []string {
	if scheme == "file:" && authority != "" {
		return []string{"file://" + path, "file:///" + authority + path}
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		return []string{scheme + "//" + authority[at+1:] + path}
	}
	return nil
}

func unescape(s string) string {
	return uriEscape.ReplaceAllStringFunc(s, func(escape string) string {
		b, _ := strconv.ParseUint(escape[1:], 16, 8)
		return string([]byte{byte(b)})
	})
}

// normalAuthority drops what does not change the host: userinfo, case, a final dot and a default port.
func normalAuthority(scheme, authority string) (normal string, clear bool) {
	web := defaultPort[scheme] != ""
	if authority == "" && scheme != "file:" {
		return "", !web
	}
	host := strings.TrimPrefix(authority, "//")
	if web || scheme == "file:" {
		host = host[strings.LastIndexByte(host, '@')+1:]
	}
	host, port := strings.ToLower(unescape(host)), ""
	if found := portOfHost.FindStringSubmatch(host); web && found != nil {
		host = strings.TrimSuffix(host, found[0])
		if found[1] != "" && found[1] != defaultPort[scheme] {
			port = ":" + found[1]
		}
	}
	host, clear = strings.TrimSuffix(host, "."), !web || host != ""
	// A glob or a template is not a host yet.
	if web && !strings.ContainsAny(host, "*{") {
		host, clear = normalHost(host)
	}
	if scheme == "file:" && host == "localhost" {
		host = ""
	}
	return "//" + host + port, clear && !strings.ContainsAny(host, "/?#")
}

// A resourcePattern is a glob in each of a resource's forms.
type resourcePattern struct{ raw, origin, bare, full config.Glob }

func newResourcePattern(glob config.Glob) (p resourcePattern, ok bool) {
	r := readResource(string(glob))
	p = resourcePattern{raw: glob, origin: "*", bare: config.Glob(r.bare), full: config.Glob(r.full)}
	// In https://*.example.com/*, the first star must not reach into the path.
	if strings.Contains(r.origin, "//") && r.origin != r.bare {
		p.origin = config.Glob(r.origin)
	}
	return p, !r.ambiguous
}

// surelyFits reports whether the pattern covers every reading of the URI.
func (r *resource) surelyFits(p resourcePattern) bool {
	return p.raw == "*" || !r.ambiguous && p.origin.Match(r.origin) && p.bare.Match(r.bare) && p.full.Match(r.full)
}

// mayFit reports whether the pattern covers any reading of the URI.
func (r *resource) mayFit(p resourcePattern) bool {
	fits := func(bare string) bool {
		return p.full.Match(bare+r.full[len(r.bare):]) || p.full.Match(bare) || p.full.Match(strings.TrimSuffix(bare, "/")) || p.full.Match(bare+"/")
	}
	return r.ambiguous || p.raw.Match(r.raw) || fits(r.bare) || slices.ContainsFunc(r.loose, fits)
}
