package mcp

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolpin/internal/exchange"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/strictjson"
)

// checkPassthrough admits an OAuth body, provided that no server could take it for JSON-RPC. Many servers ignore the path.
func checkPassthrough(body exchange.Body) *exchange.Refusal {
	if body.IsForm() {
		return refuseUnless(isPlainForm(body.Text))
	}
	root, r := body.JSON()
	if r != nil {
		return r
	}
	for key := range root.Members() {
		if isRPCKey(key) {
			return refuseUnless(false)
		}
	}
	return refuseUnless(root.Kind() == strictjson.Object)
}

func refuseUnless(harmless bool) *exchange.Refusal {
	if harmless {
		return nil
	}
	return exchange.BadRequest("this path takes only a form or a JSON object that is not JSON-RPC")
}

func isRPCKey(key string) bool {
	folded := strictjson.Fold(key)
	return folded == "method" || folded == "jsonrpc"
}

// formText starts as no JSON text does, in any charset, and is printable ASCII throughout.
var formText = regexp.MustCompile(`^[A-Za-z_][ -~]*\r?\n?$`)

func isPlainForm(text []byte) bool {
	form, err := url.ParseQuery(string(text))
	for key := range form {
		// Some form parsers build objects from keys such as method[] and [method].
		if slices.ContainsFunc(strings.FieldsFunc(key, func(r rune) bool { return r == '[' || r == ']' }), isRPCKey) {
			return false
		}
	}
	// A reader of JSON streams would find a message after a first value, as in null{"method":…}.
	embedsMessage := exchange.CanHoldMessage(text) && wire.MayHoldMessage(text)
	return err == nil && formText.Match(text) && !embedsMessage
}
