package exchange

import (
	"bytes"
	"mime"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
)

// passThrough admits an OAuth body, provided that no server could take it for JSON-RPC. Many servers ignore the path.
func (x *Exchange) passThrough(body []byte) Verdict {
	var d *mcp.Denial
	if media, _, _ := mime.ParseMediaType(x.headers.Get("content-type")); media == formType && coding(x.headers) == "" && len(body) <= int(x.visit.Limits.RequestBytes) {
		d = checkForm(body)
	} else {
		d = x.checkObject(body)
	}
	if x.hold(&x.holding.request, 0); d != nil {
		return x.refuseUnread(body, d)
	}
	return Verdict{}
}

func notForPassthrough() *mcp.Denial {
	return mcp.Malformed("this path takes only a form or a JSON object that is not JSON-RPC")
}

func isRPCKey(key string) bool {
	folded := strictjson.Fold(key)
	return folded == "method" || folded == "jsonrpc"
}

// formText starts as no JSON text does, in any charset, and is printable ASCII throughout.
var formText = regexp.MustCompile(`^[A-Za-z_][ -~]*\r?\n?$`)

func checkForm(body []byte) *mcp.Denial {
	form, err := url.ParseQuery(string(body))
	if err != nil || !formText.Match(body) {
		return notForPassthrough()
	}
	for key := range form {
		// Some form parsers build objects from keys such as method[] and [method].
		if slices.ContainsFunc(strings.FieldsFunc(key, func(r rune) bool { return r == '[' || r == ']' }), isRPCKey) {
			return notForPassthrough()
		}
	}
	return nil
}

func (x *Exchange) checkObject(body []byte) *mcp.Denial {
	root, d := x.parseRequest(bytes.TrimPrefix(body, []byte(mcp.BOM)))
	if d != nil {
		return d
	}
	for key := range root.Members() {
		if isRPCKey(key) {
			return notForPassthrough()
		}
	}
	if root.Kind() != strictjson.Object {
		return notForPassthrough()
	}
	return nil
}
