package discovery

import (
	"context"
	"errors"
	"net/http"
	"time"

	"toolpin/internal/mcp/wire"
)

// errNoNotifications says that a server does not announce changes.
var errNoNotifications = errors.New("the server sends no list_changed notifications")

// watch calls changed for each list_changed until the subscription ends. It also
// calls it once subscribed, since nothing announces a change made before then.
func watch(ctx context.Context, e Endpoint, changed func()) (err error) {
	defer survive(&err)
	s, err := newSession(ctx, e)
	if err != nil {
		return err
	}
	defer s.close()
	if err = s.subscribe(changed); errors.Is(err, errNoNotifications) {
		return err
	}
	return s.explain(err)
}

func (s *session) subscribe(changed func()) error {
	slow := time.AfterFunc(s.Timeout.Std(), func() { s.cancel(errors.New("subscribing took longer than sync.timeout")) })
	defer slow.Stop()
	if err := s.open(); err != nil {
		return err
	}
	capabilities := s.hello.Get("capabilities")
	if !capabilities.Get("tools").Get("listChanged").IsTrue() && !capabilities.Get("prompts").Get("listChanged").IsTrue() {
		return errNoNotifications
	}
	// Some servers send a stream's headers only with its first event.
	slow.Stop()
	s.onMessage = func(method string) {
		if wire.IsListChanged(method) || method == "notifications/subscriptions/acknowledged" {
			changed()
		}
	}
	err := s.listen(changed)
	if r, refused := errors.AsType[*refusal](err); refused && (r.status == http.StatusMethodNotAllowed || r.code == codeMethodNotFound) {
		return errNoNotifications
	}
	return err
}

func (s *session) listen(subscribed func()) (err error) {
	if wire.IsStateless(s.revision) {
		_, err = s.call(s.ctx, wire.Listen, `"notifications":{"toolsListChanged":true,"promptsListChanged":true}`)
		return err
	}
	events := s.inbox
	if events == nil {
		if events, err = s.get(s.ctx, ""); err != nil {
			return err
		}
		defer events.Body.Close()
	}
	subscribed()
	_, err = s.await(events, "")
	return err
}
