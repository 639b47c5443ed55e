// Package wire is the format of MCP: JSON-RPC messages, the headers that mirror them, and the replies that carry a denial.
package wire

import (
	"fmt"
	"slices"
	"strings"

	"toolpin/internal/strictjson"
)

// The methods that toolpin acts on.
const (
	Initialize           = "initialize"
	Discover             = "server/discover"
	ToolsList            = "tools/list"
	ToolsCall            = "tools/call"
	PromptsList          = "prompts/list"
	PromptsGet           = "prompts/get"
	SkillsList           = "skills/list"
	SkillsGet            = "skills/get"
	DirectoryRead        = "resources/directory/read"
	ResourcesList        = "resources/list"
	ResourcesRead        = "resources/read"
	ResourcesSubscribe   = "resources/subscribe"
	Complete             = "completion/complete"
	Listen               = "subscriptions/listen"
	TasksGet             = "tasks/get"
	TasksResult          = "tasks/result"
	TasksCancel          = "tasks/cancel"
	TasksUpdate          = "tasks/update"
	CreateMessage        = "sampling/createMessage"
	Elicit               = "elicitation/create"
	RootsList            = "roots/list"
	TaskNotification     = "notifications/tasks"
	ResourcesUnsubscribe = "resources/unsubscribe"
	Cancelled            = "notifications/cancelled"
	TaskStatus           = "notifications/tasks/status"
	ProgressNotification = "notifications/progress"
)

var methods = []string{
	ToolsCall, ToolsList, Initialize, Discover, PromptsList, PromptsGet, ResourcesRead, ResourcesSubscribe,
	Complete, Listen, TasksGet, TasksResult, CreateMessage, Elicit, RootsList, TaskNotification, ProgressNotification,
	"ping", ResourcesList, "resources/templates/list", ResourcesUnsubscribe, "logging/setLevel",
	"tasks/list", TasksCancel, TasksUpdate, SkillsList, SkillsGet, DirectoryRead,
}

// Known reports whether method is one of MCP's own requests, or a notification that toolpin reads.
func Known(method string) bool { return slices.Contains(methods, method) }

var (
	// eitherSides are the requests that a client and a server may both send.
	eitherSides = []string{"ping", TasksGet, TasksResult, "tasks/list", TasksCancel}

	serversRequests = append([]string{CreateMessage, Elicit, RootsList}, eitherSides...)
	clientsMethods  = append([]string{
		ToolsCall, ToolsList, Initialize, Discover, PromptsList, PromptsGet, ResourcesRead, ResourcesSubscribe, Complete, Listen, TasksUpdate,
		ResourcesList, "resources/templates/list", ResourcesUnsubscribe, "logging/setLevel",
		"notifications/initialized", Cancelled, ProgressNotification, "notifications/roots/list_changed", TaskStatus,
	}, eitherSides...)
)

// IsClientsMethod reports whether MCP defines method as a client's request or notification.
func IsClientsMethod(method string) bool { return slices.Contains(clientsMethods, method) }

// IsExtensions reports whether method is one of an extension that toolpin checks.
func IsExtensions(method string) bool {
	return method == SkillsList || method == SkillsGet || method == DirectoryRead
}

// IsServersRequest reports whether MCP defines method as a server's request.
func IsServersRequest(method string) bool { return slices.Contains(serversRequests, method) }

// IsListChanged reports whether a notification says that a server's tools or prompts have changed.
func IsListChanged(method string) bool {
	return method == "notifications/tools/list_changed" || method == "notifications/prompts/list_changed"
}

// SealedPrefix starts an id or a requestState that holds toolpin's own sealed data.
const SealedPrefix = "toolpin."

// VersionKey is where, from revision 2026-07-28 on, a request's _meta names its revision.
const VersionKey = "io.modelcontextprotocol/protocolVersion"

// The keys that toolpin reads. A key that differs from one only by case is refused.
var (
	envelopeKeys = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	paramsKeys   = []string{"name", "arguments", "_meta", "uri", "cursor", "ref", "notifications", "task", "taskId", "requestState", "inputResponses", "inputRequests", "result", "tools"}
	resultKeys   = []string{
		"tools", "prompts", "instructions", "resources", "resourceTemplates", "nextCursor", "cacheScope", "content", "structuredContent",
		"isError", "resultType", "requestState", "inputRequests", "task", "taskId", "result", "_meta", "skills", "skill", "contents",
	}
)

// Message is one JSON-RPC message. Its parts are absent where the text has none.
type Message struct {
	Value                     strictjson.Value
	Method                    string
	ID, Params, Result, Error strictjson.Value
}

// IsRequest reports whether the message awaits a reply.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID.Exists() }

// IsReply reports whether the message has a result or an error. Beside a method
// those can only be null, and do not make it a reply.
func (m *Message) IsReply() bool { return m.Method == "" && (m.Result.Exists() || m.Error.Exists()) }

// Read takes a message from either side apart. A cause says how two parsers could disagree on it.
func Read(v strictjson.Value) (m Message, cause string) {
	m.Value = v
	var method strictjson.Value
	for key, value := range v.Members() {
		switch key {
		case "id":
			m.ID = value
		case "method":
			method, m.Method = value, value.Text()
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			m.Error = value
		}
	}
	switch {
	case v.Kind() != strictjson.Object:
		return m, "a JSON-RPC message must be an object"
	case method.Exists() && (m.Result.IsSet() || m.Error.IsSet()):
		return m, "the message is both a request and a reply"
	case m.Result.IsSet() && m.Error.IsSet():
		return m, "the reply has both a result and an error"
	case method.Exists() && !isMethodName(m.Method):
		return m, "the method must be printable ASCII, in the specification's case"
	}
	if cause = lookAlike(v, envelopeKeys); cause == "" {
		cause = lookAlike(m.Params, paramsKeys)
	}
	if cause == "" {
		cause = CheckResultKeys(m.Result)
	}
	return m, cause
}

// CheckResultKeys returns a cause if a result has a key that differs only by case from one that toolpin reads.
func CheckResultKeys(result strictjson.Value) (cause string) { return lookAlike(result, resultKeys) }

func lookAlike(v strictjson.Value, names []string) (cause string) {
	if key, name, found := v.LookAlike(names...); found {
		return fmt.Sprintf("the key %+q differs from %q only by case", key, name)
	}
	return ""
}

func isMethodName(method string) bool {
	return Known(method) || method != "" &&
		!strings.ContainsFunc(method, func(r rune) bool { return r <= ' ' || r > '~' }) &&
		!slices.ContainsFunc(methods, func(known string) bool { return strings.EqualFold(known, method) })
}

// ReadFromClient is [Read], and also requires a well-formed request, notification or reply.
func ReadFromClient(v strictjson.Value) (m Message, cause string) {
	if m, cause = Read(v); cause != "" {
		return m, cause
	}
	switch {
	case v.Get("jsonrpc").Text() != "2.0":
		return m, `"jsonrpc" must be "2.0"`
	case m.Method == "" && !m.IsReply():
		return m, "the message has no method, result or error"
	case m.Method == "":
		return m, ""
	case m.ID.Exists() && !IsID(m.ID):
		return m, "the id must be a string or an integer, of 1024 bytes at most"
	case !m.ID.Exists() && Known(m.Method) && !strings.HasPrefix(m.Method, "notifications/"):
		return m, m.Method + " needs an id"
	case m.Params.IsSet() && m.Params.Kind() != strictjson.Object:
		return m, "params must be an object"
	}
	// 2026-07-28 has no resources/subscribe, and its servers must be the ones to say so.
	removed := m.Method == ResourcesSubscribe && !m.Params.Get("uri").Exists() && IsStateless(m.Params.Get("_meta").Get(VersionKey).Text())
	if key := m.subjectKey(); key != "" && !removed && m.Params.Get(key).Kind() != strictjson.String {
		return m, fmt.Sprintf("%s needs the string params.%s", m.Method, key)
	}
	if cause = lookAlike(m.Params.Get("_meta"), []string{VersionKey}); cause == "" {
		cause = lookAlike(m.Params.Get("ref"), []string{"type", "name", "uri"})
	}
	if cause == "" {
		cause = lookAlike(m.Params.Get("notifications"), []string{"resourceSubscriptions"})
	}
	return m, cause
}

// Subject returns the tool, prompt, resource or task that a request names.
func (m *Message) Subject() string {
	if key := m.subjectKey(); key != "" {
		return m.Params.Get(key).Text()
	}
	return ""
}

func (m *Message) subjectKey() string {
	switch m.Method {
	case ToolsCall, PromptsGet:
		return "name"
	case ResourcesRead, ResourcesSubscribe, SkillsGet, DirectoryRead:
		return "uri"
	case TasksGet, TasksResult, TasksCancel, TasksUpdate:
		return "taskId"
	default:
		return ""
	}
}

// IsID reports whether v can be a request's id.
func IsID(v strictjson.Value) bool {
	return len(v.Raw()) <= 1024 && (v.Kind() == strictjson.String || v.IsInteger())
}

// IDKey returns a string that two ids share only if they are the same value.
func IDKey(id strictjson.Value) string {
	return strictjson.View(strictjson.AppendCanonical(make([]byte, 0, len(id.Raw())), id))
}
