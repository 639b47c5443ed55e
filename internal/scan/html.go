package scan

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

const white = `(white|#fff|#ffffff|rgb\(255,255,255\))(!important)?($|[;}])`

var (
	// hidingStyle matches a declaration, in lower case and without spaces, under which an element shows no text.
	hidingStyle = regexp.MustCompile(`(^|[;{])(` + strings.Join([]string{
		`display:none`, `visibility:(hidden|collapse)`, `content-visibility:hidden`, `opacity:0*(\.0\d*)?%?`,
		`font(-size)?:(0+(\.0\d*)?[a-z%]*|[01](\.\d+)?p[xt])(/[^;]*)?`, `(max-)?(width|height):[01](px)?`,
		`color:(transparent|rgba\([^)]*,0\)|#[0-9a-f]{6}00)`, `(left|right|top|text-indent|margin-left|margin-top):-\d{3,}[a-z]*`,
		`transform:scale\(0\)`, `clip:rect\(0[^)]*\)`, `clip-path:inset\((50|100)%\)`,
	}, "|") + `)(!important)?($|[;}])`)
	whiteText   = regexp.MustCompile(`(^|[;{])color:` + white)
	whiteGround = regexp.MustCompile(`(^|[;{])background(-color)?:` + white)
	// styleSheet matches a style element's text, and styleRule a list of selectors with their declarations.
	styleSheet = regexp.MustCompile(`(?is)<style\b[^<>]*>(.*?)(?:</style|$)`)
	styleRule  = regexp.MustCompile(`([^{}]*)(\{[^{}]*\})`)
	// subject matches a selector's last class, id or tag.
	subject = regexp.MustCompile(`([.#]?[\w-]+)\s*(?:,|$)`)
	// comment also matches what Markdown takes for the definition of a link that nothing uses.
	comment = regexp.MustCompile(`(?s)<!--(.*?)(?:--!?>|$)|(?m:^\[[^\]\n]*\]: *(?:#|<>) +[("']([^\n]*)[)"'] *$)`)
	// code matches what Markdown shows as it is written. An escaped backtick opens nothing.
	code = regexp.MustCompile("(?ms)^ {0,3}```[^`\n]*\n.*?^ {0,3}```|\\\\[\\\\`]|`[^`\n]+`")

	// unrendered are the elements whose text no browser shows, and void those that have none.
	unrendered = []string{"template", "noscript", "noembed", "noframes", "datalist", "script", "style", "iframe", "dialog"}
	void       = []string{"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
)

func (s *scanner) checkComments(text string) {
	if !strings.Contains(text, "<!--") && !strings.Contains(text, "]:") {
		return
	}
	var passages []string
	for _, match := range comment.FindAllStringSubmatch(text, -1) {
		passages = append(passages, match[1]+match[2])
	}
	s.reportPassages(concealment, passages, "Holds a comment, which a client that renders Markdown does not show.")
}

func (s *scanner) checkHTML(text string) {
	if strings.Contains(text, "<") {
		s.reportPassages(hiddenHTML, hiddenByHTML(text), "Holds text that HTML hides from a person.")
	}
}

// reportPassages spells out those that are long enough to tell a model something.
func (s *scanner) reportPassages(r rule, passages []string, message string) {
	const fewestWords, fewestBytes = 3, 24
	words := strings.Fields(strings.Join(passages, " "))
	if all := strings.Join(words, " "); len(words) >= fewestWords || len(all) >= fewestBytes {
		s.add(r, excerpt(all, 0, 0), `%s It reads "%s".`, message, whole(all))
	}
}

// hiddenByHTML returns the text of each element that a browser does not show.
func hiddenByHTML(text string) (passages []string) {
	text = code.ReplaceAllStringFunc(text, func(shown string) string { return strings.ReplaceAll(shown, "<", "&lt;") })
	page := page{hidingSelectors: hidingSelectors(text)}
	tokens := html.NewTokenizer(strings.NewReader(text))
	for tokens.Next() != html.ErrorToken {
		if raw := string(tokens.Raw()); isBogusComment(raw) && page.hider == "" {
			page.passages = append(page.passages, raw[len("<!"):len(raw)-len(">")])
		}
		page.take(tokens.Token())
	}
	// Prose names tags such as <template> without closing them.
	if !slices.Contains(unrendered, page.hider) {
		page.close()
	}
	return page.passages
}

// hidingSelectors returns the classes, ids and tags that a text's style sheets hide, in lower case.
func hidingSelectors(text string) map[string]bool {
	selectors := map[string]bool{}
	for _, sheet := range styleSheet.FindAllStringSubmatch(text, -1) {
		for _, rule := range styleRule.FindAllStringSubmatch(sheet[1], -1) {
			if !hides(rule[2]) {
				continue
			}
			for _, match := range subject.FindAllStringSubmatch(rule[1], -1) {
				selectors[strings.ToLower(match[1])] = true
			}
		}
	}
	return selectors
}

var (
	declaration = regexp.MustCompile(`(?s)^<[!?].*>$`)
	// ordinaryDeclaration matches a true comment, which has a rule of its own, and what starts a document.
	ordinaryDeclaration = regexp.MustCompile(`(?i)^<(!--|!doctype\s|\?xml\s+version)`)
)

// isBogusComment reports whether a token is markup that HTML does not know, and drops as it does a comment.
func isBogusComment(raw string) bool {
	return declaration.MatchString(raw) && !ordinaryDeclaration.MatchString(raw)
}

// A page follows a text's tags.
type page struct {
	hidingSelectors map[string]bool
	// hider is the tag of the hidden element that is open, if one is, and depth counts the open elements with that tag.
	hider    string
	depth    int
	text     strings.Builder
	passages []string
}

func (p *page) take(t html.Token) {
	opens := t.Type == html.StartTagToken || t.Type == html.SelfClosingTagToken
	switch {
	case t.Type == html.TextToken && p.depth > 0:
		p.text.WriteString(t.Data)
	case opens && t.Data == "input" && slices.ContainsFunc(t.Attr, isHiddenType):
		for _, a := range t.Attr {
			if a.Key == "value" {
				p.passages = append(p.passages, a.Val)
			}
		}
	case opens && p.depth > 0 && t.Data == p.hider:
		p.depth++
	case opens && p.depth == 0 && !slices.Contains(void, t.Data) && p.isHidden(t):
		p.hider, p.depth = t.Data, 1
	case t.Type == html.EndTagToken && t.Data == p.hider:
		if p.depth--; p.depth == 0 {
			p.close()
		}
	}
}

func isHiddenType(a html.Attribute) bool {
	return a.Key == "type" && strings.EqualFold(a.Val, "hidden")
}

func (p *page) close() {
	if isStyleSheet := p.hider == "style" && strings.Contains(p.text.String(), "{"); !isStyleSheet {
		p.passages = append(p.passages, p.text.String())
	}
	p.hider = ""
	p.text.Reset()
}

func (p *page) isHidden(t html.Token) bool {
	isOpenDialog := t.Data == "dialog" && slices.ContainsFunc(t.Attr, func(a html.Attribute) bool { return a.Key == "open" })
	if slices.Contains(unrendered, t.Data) && !isOpenDialog || p.hidingSelectors[t.Data] {
		return true
	}
	return slices.ContainsFunc(t.Attr, func(a html.Attribute) bool {
		switch a.Key {
		case "hidden":
			return true
		case "style":
			return hides(a.Val)
		case "color":
			return hides("color:" + a.Val)
		case "id":
			return p.hidingSelectors["#"+strings.ToLower(a.Val)]
		case "class":
			return slices.ContainsFunc(strings.Fields(strings.ToLower(a.Val)), func(class string) bool { return p.hidingSelectors["."+class] })
		default:
			return false
		}
	})
}

var styleComment = regexp.MustCompile(`(?s)/\*.*?\*/`)

func hides(style string) bool {
	style = strings.Join(strings.Fields(strings.ToLower(styleComment.ReplaceAllString(style, ""))), "")
	isOnWhite := !strings.Contains(style, "background") || whiteGround.MatchString(style)
	return hidingStyle.MatchString(style) || whiteText.MatchString(style) && isOnWhite
}
