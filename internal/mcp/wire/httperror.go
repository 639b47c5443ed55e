package wire

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"toolpin/internal/header"
	"toolpin/internal/sse"
	"toolpin/internal/strictjson"
)

// HTTPError is a response that is no success, as far as it shows whether the server acted on the request.
//
// The status alone shows nothing: servers also pass on the status of an API that their tool has called.
type HTTPError struct {
	Status  int
	Headers header.List
	// InSession says that the request named a session, in a header or in its URL.
	InSession bool
}

// transportStatuses are those with which MCP's transports refuse a request.
var transportStatuses = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusNotAcceptable, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
}

// MayPrecedeDispatch reports whether [HTTPError.PrecedesDispatch] holds for any body.
func (e *HTTPError) MayPrecedeDispatch() bool {
	return e.redirects() || slices.Contains(transportStatuses, e.Status)
}

// PrecedesDispatch reports whether the response, with this whole body, is one that a server
// gives before it hands a request to a tool: a redirect, a challenge for credentials, an unknown
// session, or an error of the transport.
func (e *HTTPError) PrecedesDispatch(body []byte) bool {
	rpcErrors, nothingElse := errorsIn(body)
	switch {
	case !nothingElse || !e.MayPrecedeDispatch():
		return false
	case e.redirects() || e.challenges():
		return true
	case len(rpcErrors) > 0:
		return !slices.ContainsFunc(rpcErrors, func(m Message) bool { return !e.isTransports(&m) })
	}
	wording := wordingOf(body)
	switch e.Status {
	case http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType:
		return true
	case http.StatusUnauthorized:
		return stockNoCredentials.MatchString(wording)
	case http.StatusNotFound:
		return e.InSession && stockNotFound.MatchString(wording) || e.refusesSession(wording)
	default:
		return e.refusesSession(wording)
	}
}

// redirects leaves out 302 and 303, which also follow a POST that has taken effect.
func (e *HTTPError) redirects() bool {
	moved := e.Status == http.StatusMovedPermanently || e.Status == http.StatusTemporaryRedirect || e.Status == http.StatusPermanentRedirect
	return moved && e.Headers.Get("location") != ""
}

func (e *HTTPError) challenges() bool {
	return (e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden) && e.Headers.Get("www-authenticate") != ""
}

// QueryNamesSession reports whether a request's URL names a session, as the endpoints of 2024-11-05 do.
func QueryNamesSession(target string) bool {
	_, query, _ := strings.Cut(target, "?")
	return strings.Contains(strings.ToLower(query), "session")
}

// refusesSession also covers the many servers that answer an unknown session with 400.
func (e *HTTPError) refusesSession(text string) bool {
	return e.InSession && (e.Status == http.StatusBadRequest || e.Status == http.StatusNotFound) && stockNoSession.MatchString(text)
}

// isTransports reports whether an error is the transport's. That for a missing capability is not, since tools raise it.
func (e *HTTPError) isTransports(m *Message) bool {
	switch m.Error.Get("code").Raw() {
	case "-32700", "-32600", "-32020", "-32022": // Unparsed, no request, header mismatch, unsupported version.
		return true
	case "-32601": // No such method.
		return e.Status == http.StatusNotFound
	case "-32000", "-32001": // The TypeScript SDK's, and those of servers' own middleware. Tools use them too.
		return e.wordsARefusal(m)
	default:
		return e.Status == http.StatusUnauthorized && !m.ID.IsSet()
	}
}

// wordsARefusal judges an error whose code says nothing. The SDK's own have no id.
func (e *HTTPError) wordsARefusal(m *Message) bool {
	text := m.Error.Get("message").Text()
	switch e.Status {
	case http.StatusBadRequest, http.StatusNotFound:
		return e.refusesSession(text) || !m.ID.IsSet() && (stockBadRequest.MatchString(text) || stockNoSession.MatchString(text))
	default:
		return !m.ID.IsSet()
	}
}

// messageKey finds a key that makes a message more than an error, or an escape or encoding that could hide one.
var messageKey = regexp.MustCompile(`(?i)"(result|method)"|\\u0(0[4-7]|17f)|\x00`)

// MayHoldMessage reports whether some parser, however lenient, could find more than an error in text.
func MayHoldMessage(text []byte) bool { return messageKey.Match(text) }

// errorsIn returns the JSON-RPC errors in an HTTP error's body, and whether it surely holds no other message.
func errorsIn(body []byte) (rpcErrors []Message, nothingElse bool) {
	root, err := strictjson.Parse(bytes.TrimPrefix(body, []byte(sse.BOM)), strictjson.Ceiling)
	if err != nil {
		return nil, !MayHoldMessage(body) && !bytes.Contains(body, []byte(`"jsonrpc"`))
	}
	values := []strictjson.Value{root}
	if root.Kind() == strictjson.Array {
		values = slices.Collect(root.Elements())
	}
	for _, v := range values {
		if !LooksLikeMessage(v) {
			continue
		}
		m, cause := Read(v)
		if cause != "" || m.Method != "" || !m.Error.IsSet() {
			return nil, false
		}
		rpcErrors = append(rpcErrors, m)
	}
	return rpcErrors, true
}

// LooksLikeMessage tells JSON-RPC from the other JSON that an HTTP error can hold.
func LooksLikeMessage(v strictjson.Value) bool {
	for key, member := range v.Members() {
		if folded := strictjson.Fold(key); folded == "jsonrpc" || folded == "result" && member.Kind() == strictjson.Object {
			return true
		}
	}
	return false
}
