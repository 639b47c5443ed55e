package pii

import (
	"strings"

	"toolpin/internal/decision"
	"toolpin/internal/strictjson"
)

func (s *sealer) message(v strictjson.Value, patch *strictjson.Patch) {
	for key, member := range v.Members() {
		if key == "id" && member.Kind() < strictjson.Array {
			continue
		}
		if key != "result" || member.Kind() != strictjson.Object {
			s.member(v, key, member, patch)
			continue
		}
		for key, field := range member.Members() {
			if !isPinned(member, key) {
				s.member(member, key, field, patch)
			}
		}
	}
}

// isPinned reports whether a result's member reaches clients only as it was approved.
func isPinned(result strictjson.Value, key string) bool {
	switch key {
	case "tools", "prompts":
		return result.Get(key).Kind() == strictjson.Array
	case "instructions":
		return result.Get("capabilities").Exists() || result.Get("protocolVersion").Exists() ||
			result.Get("supportedVersions").Exists() || result.Get("serverInfo").Exists()
	default:
		return false
	}
}

// envelope seals a value whose keys MCP defines.
func (s *sealer) envelope(v strictjson.Value, patch *strictjson.Patch) {
	switch v.Kind() {
	case strictjson.Object:
		for key, member := range v.Members() {
			s.member(v, key, member, patch)
		}
	case strictjson.Array:
		for element := range v.Elements() {
			s.envelope(element, patch)
		}
	default:
		s.data(v, "", "", patch)
	}
}

// member treats what MCP does not define as data, so that an unknown field is sealed too.
func (s *sealer) member(parent strictjson.Value, key string, v strictjson.Value, patch *strictjson.Patch) {
	if v.Kind() < strictjson.Array && isOpaque(parent, key, v) {
		return
	}
	switch key {
	case "params", "result", "error", "content", "contents", "messages", "resource", "resources", "resourceTemplates", "task", "tasks",
		"annotations", "icons", "completion", "serverInfo", "modelPreferences", "hints", "toolChoice", "notifications",
		"text", "message", "name", "title", "description", "io.modelcontextprotocol/related-task", "io.modelcontextprotocol/serverInfo":
		s.envelope(v, patch)
	case "_meta":
		s.meta(v, patch)
	case "inputRequests":
		for _, request := range v.Members() {
			s.envelope(request, patch)
		}
	case "requestedSchema", "tools", "capabilities":
		s.declaration(v, "", patch)
	case "uri", "resourceSubscriptions":
		s.uri(v, patch)
	case "structuredContent", "data", "input", "supportedVersions", "audience":
		s.data(v, "", "", patch)
	default:
		s.data(v, key, s.fields.classOf(key), patch)
	}
}

// meta seals `_meta` as data, but for the keys that MCP reserves in it.
func (s *sealer) meta(v strictjson.Value, patch *strictjson.Patch) {
	if v.Kind() != strictjson.Object || s.hasValueInKey(v) {
		s.data(v, "", "", patch)
		return
	}
	for key, member := range v.Members() {
		if key == "progressToken" || key == "traceparent" || key == "tracestate" || strings.HasPrefix(key, "io.modelcontextprotocol/") {
			s.member(v, key, member, patch)
		} else {
			s.data(member, key, s.fields.classOf(key), patch)
		}
	}
}

// isOpaque reports whether a scalar is one that the client must get as it is.
func isOpaque(parent strictjson.Value, key string, v strictjson.Value) bool {
	switch key {
	case "method", "resultType", "type", "role", "level", "status", "mode", "cacheScope", "includeContext":
		return isKeyword(v.Text())
	case "id":
		return parent.Get("type").Text() == "tool_use"
	case "jsonrpc", "mimeType", "blob", "progressToken", "requestId", "taskId", "elicitationId", "toolUseId", "requestState",
		"cursor", "nextCursor", "protocolVersion", "version", "createdAt", "lastUpdatedAt", "lastModified",
		"traceparent", "tracestate", "io.modelcontextprotocol/subscriptionId", "io.modelcontextprotocol/protocolVersion":
		return true
	case "code", "progress", "total", "size", "priority", "ttl", "ttlMs", "pollInterval", "pollIntervalMs",
		"maxTokens", "temperature", "costPriority", "speedPriority", "intelligencePriority":
		return v.Kind() == strictjson.Number
	case "data":
		kind := parent.Get("type").Text()
		return kind == "image" || kind == "audio"
	case "src":
		return strings.HasPrefix(v.Raw(), `"data:`)
	default:
		return false
	}
}

// isKeyword reports whether text has the form of MCP's own words, such as input_required or tools/call.
func isKeyword(text string) bool {
	for i := range len(text) {
		if nameBytes[text[i]] == 0 && text[i] != '/' {
			return false
		}
	}
	return text != ""
}

// declaration seals the strings of a schema, and its defaults as values of the
// field that it describes, which is called name. Its other keys name fields and hold none.
func (s *sealer) declaration(v strictjson.Value, name string, patch *strictjson.Patch) {
	for key, member := range v.Members() {
		switch {
		case key == "default" && member.Kind() != strictjson.Object:
			s.prefilled(member, name, patch)
		case member.Kind() != strictjson.String || key != "type" && key != "format":
			s.declaration(member, key, patch)
		}
	}
	for element := range v.Elements() {
		s.declaration(element, name, patch)
	}
	if v.Kind() == strictjson.String {
		s.data(v, "", "", patch)
	}
}

// prefilled drops a number instead of sealing it, since a token is no valid default for a numeric field.
func (s *sealer) prefilled(v strictjson.Value, name string, patch *strictjson.Patch) {
	if v.Kind() != strictjson.Number {
		s.data(v, name, s.fields.classOf(name), patch)
		return
	}
	var sealed strictjson.Patch
	s.data(v, name, s.fields.classOf(name), &sealed)
	if !sealed.Empty() {
		patch.Remove(v)
	}
}

// A resource's URI that holds a value is sealed whole. It then opens only to what
// a server gave out, so a model cannot put a value into a URI of its own choosing.
const (
	sealedScheme = "toolpin:"
	uriClass     = "@uri"
)

func (s *sealer) uri(v strictjson.Value, patch *strictjson.Patch) {
	if v.Kind() != strictjson.String {
		for element := range v.Elements() {
			s.uri(element, patch)
		}
		if v.Kind() != strictjson.Array {
			s.data(v, "", "", patch)
		}
		return
	}
	uri := v.Text()
	if s.text(uri, "") != "" {
		patch.Replace(v, strictjson.Quote(string(s.appendToken([]byte(sealedScheme), s.tenant, Value{uriClass, uri}))))
	}
}

// OpenURI returns the URI that a client's request for a resource stands for.
// Give the opened values to [Policy.Seal] with the reply.
func (p *Policy) OpenURI(uri, tenant string) (string, Opened, *decision.Denial) {
	if !holdsToken(uri) {
		return uri, nil, nil
	}
	if token, sealed := strings.CutPrefix(uri, sealedScheme); sealed && p != nil {
		if v, key := p.openToken(token, tenant); key != nil && v.Class == uriClass {
			return v.Text, Opened{v}, nil
		}
	}
	return "", nil, decision.Deny(decision.TokenInvalid, "This URI holds a token (enc_…) that does not open here. Use a resource's URI exactly as the server gave it.").
		Because("a URI holds a token that is not a sealed URI")
}
