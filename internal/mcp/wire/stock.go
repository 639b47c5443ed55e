package wire

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"toolpin/internal/strictjson"
)

// A tool can pass on any error of an API that it has called, so a word in an error shows nothing.
// These match only the whole of what SDKs, their examples and web servers write before dispatch.
var (
	stockNoSession = stock(`((bad request|not found|invalid request): )?(` +
		`(no valid|no such|could not find|(invalid|missing|unknown|expired)( or (missing|expired))?) (mcp[ -])?session([ _-]?id)?( provided| header)?` +
		`|session([ _-]?id)? (not found|expired|has been terminated|is required)|mcp-session-id header is required` +
		`|no transport found for session ?id|server not initialized)(: \S+)?`)
	stockNotFound = stock(`((404\W*)?(page )?not found)?`)
	// Go's SDK sends these with no WWW-Authenticate, and its verifiers add a cause to the second.
	stockNoCredentials = stock(`(invalid[ _]token(: .*)?|((401\W*)?unauthori[sz]ed(: )?)?` +
		`((the )?(access )?(token|jwt) (is |has )?expired|(no|missing|invalid|expired|invalid or (missing|expired)) (bearer |access )?token|token missing expiration|authentication required|not authenticated)?)`)
	stockBadRequest = stock(`(bad request|parse error)(: .*)?`)
)

func stock(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:` + pattern + `)\.?$`) }

var pageTitle = regexp.MustCompile(`(?is)^<.*?<title>(.*?)</title>`)

// stockKeys are those of the JSON errors that web frameworks and OAuth write.
var stockKeys = []string{"error", "error_description", "message", "detail", "code", "status", "statusCode", "path", "timestamp"}

// wordingOf returns what an error's body says: its text, a page's title, or the message in stock JSON. Other JSON stays as it is.
func wordingOf(body []byte) string {
	text := strings.TrimSpace(string(body))
	if title := pageTitle.FindStringSubmatch(text); title != nil {
		return strings.TrimSpace(title[1])
	}
	root, _ := strictjson.ParseString(text, strictjson.Ceiling)
	for key := range root.Members() {
		if !slices.Contains(stockKeys, key) {
			return text
		}
	}
	return cmp.Or(root.Get("message").Text(), root.Get("detail").Text(), root.Get("error").Text(), root.Get("error").Get("message").Text(), text)
}
