package exchange

import (
	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
)

// isLong reports whether a value from the server is an array with more elements than a batch may have.
func (x *Exchange) isLong(root strictjson.Value) bool {
	return root.Kind() == strictjson.Array && root.Len() > x.visit.Limits.BatchMessages
}

// checkLength refuses a long array, unless it is plain data, as the body of an HTTP error can be.
func (x *Exchange) checkLength(root strictjson.Value) *mcp.Denial {
	if !x.isLong(root) {
		return nil
	}
	for element := range root.Elements() {
		if !x.isForeign(element) {
			return mcp.Exceeds("The server's batch", "limits.batchMessages", x.visit.Limits.BatchMessages)
		}
	}
	return nil
}

// inspectData is [Exchange.inspect] for a long array of plain data, which it takes as one value.
func (x *Exchange) inspectData(root strictjson.Value) (elements []string, changed bool) {
	text := x.visit.SealForeign(root)
	if text == root.Raw() {
		return nil, false
	}
	sealed, _ := strictjson.ParseString(text, strictjson.Ceiling)
	elements = make([]string, 0, sealed.Len())
	for element := range sealed.Elements() {
		elements = append(elements, element.Raw())
	}
	return elements, true
}
