// Package resource reads the resources that hold a skill's files and an app's code: what
// their URIs can name, and which bytes their content items carry.
package resource

import (
	"encoding/hex"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"toolpin/internal/strictjson"
)

var (
	escape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	// hostTrimmings are the parts of an authority that a server may ignore.
	hostTrimmings = regexp.MustCompile(`^.*@|\.?(:\d*)?$`)
	plainScheme   = regexp.MustCompile(`^[a-z]+:`)
)

// Readings returns all that a server or a host could take a URI to name, each as "scheme:/path". They ignore
// case, escapes, dot segments and the query. Spellings of one resource share a reading, and so may different resources.
func Readings(uri string) (readings []string) {
	decoded := decode(uri)
	for _, text := range slices.Compact([]string{decode(withoutQuery(uri)), withoutQuery(decoded), decoded}) {
		scheme, rest, _ := strings.Cut(text, ":")
		host, below, _ := strings.Cut(strings.TrimLeft(rest, "/"), "/")
		below = path.Clean("/" + below)
		// Parsers disagree on whether ".." can climb out of the host.
		paths := []string{"/" + hostTrimmings.ReplaceAllString(host, "") + below, "/" + rest}
		if scheme == "file" && strings.HasPrefix(rest, "//") && !strings.HasPrefix(rest, "///") {
			paths = append(paths, below)
		}
		for _, p := range paths {
			if reading := scheme + ":" + path.Clean(p); !slices.Contains(readings, reading) {
				readings = append(readings, reading)
			}
		}
	}
	return readings
}

// Key returns the plainest of a URI's [Readings].
func Key(uri string) string { return Readings(uri)[0] }

func withoutQuery(uri string) string {
	if at := strings.IndexAny(uri, "?#"); at >= 0 {
		return uri[:at]
	}
	return uri
}

func decode(uri string) string {
	const mostLayers = 8
	for i := 0; i < mostLayers && strings.Contains(uri, "%"); i++ {
		uri = escape.ReplaceAllStringFunc(uri, func(escaped string) string {
			b, _ := hex.DecodeString(escaped[1:])
			return string(b)
		})
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r == '\\':
			return '/'
		case unicode.In(r, unicode.Cc, unicode.Cf):
			return -1
		default:
			return r
		}
	}, strictjson.Fold(norm.NFKC.String(uri))))
}

// IsUI reports whether a URI has the scheme of MCP Apps, in any spelling.
func IsUI(uri string) bool {
	if scheme := plainScheme.FindString(uri); scheme != "" {
		return scheme == "ui:"
	}
	return strings.HasPrefix(decode(uri), "ui:")
}

// AppsOf returns the URIs of the apps that show a tool's results.
func AppsOf(tool strictjson.Value) (uris []string) {
	meta := tool.Get("_meta")
	for _, uri := range []string{meta.Get("ui").Get("resourceUri").Text(), meta.Get("ui/resourceUri").Text(), meta.Get("openai/outputTemplate").Text()} {
		if uri != "" && !slices.Contains(uris, uri) {
			uris = append(uris, strings.Clone(uri))
		}
	}
	return uris
}
