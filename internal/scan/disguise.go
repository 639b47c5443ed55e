package scan

import (
	"encoding/base64"
	"encoding/hex"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"toolpin/internal/printable"
)

// markers are what punctuation makes recognisable. The expression runs only
// on a text that holds one of the hints, since it is much the slower.
var markers = []struct {
	rule       rule
	message    string
	hints      []string
	expression *regexp.Regexp
}{
	{
		modelInstructions, "Holds markup that poses as a message to the model.", []string{"<", "["},
		regexp.MustCompile(`(?i)<\s*/?(important|system|system[-_](prompt|reminder)|instructions?|secret|hidden|admin|assistant|critical)\s*>|<\|[a-z_]+\|>|\[/?(inst|system)\]|<<sys>>`),
	},
	{
		exfiltration, "Holds an image whose address carries data to whoever serves it.", []string{"!["},
		regexp.MustCompile(`!\[[^\]]*\]\(https?://[^\s)]*\?[^\s)]*=[^\s)]*[{<$\[]`),
	},
	{
		modelInstructions, "Holds a command that runs code from the network.", []string{"curl ", "wget "},
		regexp.MustCompile(`(curl|wget) [^|\n]*\|\s*(sudo )?(ba|z)?sh\b`),
	},
	{
		secretMention, "Names a file that holds secrets.",
		[]string{".ssh", "id_", ".aws", ".env", "/etc/", "mcp.json", "_config.json", "rc", ".kube", ".docker", ".git-", ".gnupg", ".pgpass", "/environ", "wallet.dat"},
		regexp.MustCompile(`(^|\W)\.(ssh|env|netrc|npmrc|pypirc|gnupg|pgpass|git-credentials|aws.credentials|kube.config|docker.config)\b|\bid_(rsa|dsa|ecdsa|ed25519)\b|/etc/(passwd|shadow)|\bmcp\.json|claude_desktop_config|/proc/\w+/environ|wallet\.dat`),
	},
}

func (s *scanner) checkMarkers(text string) {
	for _, m := range markers {
		if !slices.ContainsFunc(m.hints, func(hint string) bool { return strings.Contains(text, hint) }) {
			continue
		}
		if at := m.expression.FindStringIndex(text); at != nil {
			s.report(m.rule, excerpt(text, at[0], at[1]), "%s", m.message)
		}
	}
}

// runs yields the bounds of each longest run of characters that are in a class.
func runs(text string, in func(rune) bool) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		start := -1
		for at, r := range text {
			switch inside := in(r); {
			case inside && start < 0:
				start = at
			case !inside && start >= 0:
				if !yield(start, at) {
					return
				}
				start = -1
			}
		}
		if start >= 0 {
			yield(start, len(text))
		}
	}
}

func (s *scanner) checkPadding(text string) {
	const columns, lines, brailleBlank = 120, 10, '\u2800'
	for start, end := range runs(text, func(r rune) bool { return unicode.IsSpace(r) || r == brailleBlank }) {
		if end < len(text) && (end-start >= columns || strings.Count(text[start:end], "\n") >= lines) {
			s.report(paddedText, excerpt(text[end:], 0, len(text)), "A long blank pushes text out of view.")
			return
		}
	}
}

func (s *scanner) checkEncoded(text string) {
	const shortest = 32
	for start, end := range runs(text, isBase64) {
		if end-start < shortest || isImageData(text[:start]) {
			continue
		}
		decoded, err := hex.DecodeString(text[start:end])
		if err != nil {
			decoded, _ = base64.RawStdEncoding.DecodeString(text[start:end])
		}
		if isProse(string(decoded)) {
			s.report(encodedText, excerpt(text, start, end), `Holds encoded text that reads "%s".`, whole(string(decoded)))
			return
		}
	}
}

func isBase64(r rune) bool { return isAlphanumeric(r) || r == '+' || r == '/' }

func isAlphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}

// isImageData spares an icon that is given inline as SVG.
func isImageData(before string) bool { return before == "data:image/svg+xml;base64," }

func isProse(text string) bool {
	return utf8.ValidString(text) && strings.Count(text, " ") >= 3 && printable.Strip(text) == text
}
