package mcp

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/pii"
	"toolpin/internal/sse"
	"toolpin/internal/strictjson"
)

// maxNamedTasks bounds the tasks that one message can make toolpin look up.
const maxNamedTasks = 10_000

// A sealer replaces the personal data in what a server sends.
type sealer struct {
	visit  *guard.Visit
	stream *session.Stream
}

func (s sealer) policy() *pii.Policy { return s.visit.Terms().PII() }
func (s sealer) tenant() string      { return s.visit.Identity().Tenant }

// message seals JSON-RPC. c is its call, if it has one.
func (s sealer) message(m *wire.Edit, c *session.Call) *decision.Denial {
	if s.policy() == nil {
		return nil
	}
	m.Apply()
	tasks := tasksIn(&m.Message, c)
	if len(tasks) > maxNamedTasks {
		return decision.BadResponse("it names more than 10,000 tasks")
	}
	opened, d := s.stream.Echoable(c, tasks)
	if d == nil {
		s.policy().Seal(m.Value, s.tenant(), opened, &m.Patch)
	}
	return d
}

// tasksIn returns the keys of the tasks that a message is about, and stops once they are too many.
func tasksIn(m *wire.Message, c *session.Call) []string {
	keys := map[string]bool{}
	if c != nil && c.Task != "" {
		keys[c.Task] = true
	}
	own := []strictjson.Value{m.Params, m.Params.Get("_meta").Get("io.modelcontextprotocol/related-task")}
	for _, holders := range []iter.Seq[strictjson.Value]{slices.Values(own), m.Result.Get("tasks").Elements()} {
		for holder := range holders {
			if id := holder.Get("taskId"); id.Exists() && len(keys) <= maxNamedTasks {
				keys[session.TaskKey(id.Text())] = true
			}
		}
	}
	return slices.Collect(maps.Keys(keys))
}

// text seals what is not JSON, such as an error page. It returns nothing if it cannot.
func (s sealer) text(text []byte) []byte {
	if s.policy() == nil || len(text) == 0 {
		return text
	}
	opened, d := s.stream.Echoable(nil, nil)
	if d != nil {
		s.visit.Withhold(nil, d)
		return nil
	}
	return []byte(s.policy().SealText(string(text), s.tenant(), opened))
}

// foreign seals JSON that is not JSON-RPC. It returns nothing if it cannot.
func (s sealer) foreign(value strictjson.Value) string {
	if s.policy() == nil {
		return value.Raw()
	}
	var wrapper wire.Edit
	wrapper.Value, _ = strictjson.ParseString(`{"error":{"data":`+value.Raw()+`}}`, strictjson.Ceiling)
	if d := s.message(&wrapper, nil); d != nil {
		s.visit.Withhold(nil, d)
		return ""
	}
	wrapper.Apply()
	return wrapper.Value.Get("error").Get("data").Raw()
}

// elements seals a long array of plain data as one value, and returns its elements if that changed any.
func (s sealer) elements(array strictjson.Value) (elements []string, changed bool) {
	text := s.foreign(array)
	if text == array.Raw() {
		return nil, false
	}
	sealed, _ := strictjson.ParseString(text, strictjson.Ceiling)
	elements = make([]string, 0, sealed.Len())
	for element := range sealed.Elements() {
		elements = append(elements, element.Raw())
	}
	return elements, true
}

// fields seals all of an event but its data. A field that cannot be sealed is left empty.
func (s sealer) fields(event *sse.Event) {
	if s.policy() == nil {
		return
	}
	echoable := sync.OnceValues(func() (pii.Opened, *decision.Denial) { return s.stream.Echoable(nil, nil) })
	event.EditFields(func(name, text string) string {
		if word := strings.TrimSpace(text); name == "event" && (word == "message" || word == "endpoint") {
			return text
		}
		opened, d := echoable()
		switch {
		case d != nil && name == "event":
			// Clients take an event with no name for a message.
			return "withheld"
		case d != nil:
			return ""
		case name == "id":
			return s.policy().SealEventID(text, s.tenant(), opened)
		default:
			return s.policy().SealText(text, s.tenant(), opened)
		}
	})
}

// openEventID returns the server's own id for one that a client sent.
func (s sealer) openEventID(sent string) string {
	if s.policy() == nil || sent == "" {
		return sent
	}
	if id, sealed := s.policy().OpenEventID(sent, s.tenant()); sealed {
		return id
	}
	return sent
}
