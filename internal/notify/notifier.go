package notify

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"toolpin/internal/store"
)

// Notifier delivers events. Each route has its own queue, so that neither a dead
// receiver nor a flood of new tools delays an approval request. It is safe for concurrent use.
type Notifier struct {
	log    *slog.Logger
	client *http.Client
	// pace is how long a first event waits for others, and the first delay before a retry.
	pace time.Duration

	// closing ends the waits, and aborted the requests.
	closing, aborted context.Context
	close, abort     context.CancelFunc
	workers          sync.WaitGroup

	// These are set by [Notifier.Keep]. The saver runs until ended is closed.
	outbox    *outbox
	owner     string
	routeKeys []string
	saver     sync.WaitGroup
	ended     <-chan struct{}
	end       context.CancelFunc

	mu      sync.Mutex
	targets *Targets
	lanes   map[route]*lane
}

// New returns a notifier with no targets.
func New(log *slog.Logger) *Notifier {
	n := &Notifier{log: log, pace: time.Second, targets: &Targets{}, lanes: map[route]*lane{}}
	n.client = &http.Client{
		Timeout: 15 * time.Second,
		// A redirect would take a signed message to a place that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	n.closing, n.close = context.WithCancel(context.Background())
	n.aborted, n.abort = context.WithCancel(context.Background())
	keeping, end := context.WithCancel(context.Background())
	n.ended, n.end = keeping.Done(), end
	return n
}

// Use replaces the targets. Waiting events still go to the webhooks that remain, signed with the new secret.
func (n *Notifier) Use(targets *Targets) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.targets = targets
}

// Send queues an event. It never blocks, and the event is kept a moment later.
func (n *Notifier) Send(e Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for r, item := range n.itemsOf(e) {
		if n.closing.Err() == nil {
			n.own(item)
			n.admit(r, item)
		}
	}
}

// Save returns once a crash would lose none of the events sent so far. It waits for the store only briefly.
func (n *Notifier) Save() { n.outbox.save() }

// Writes returns what keeps an approval request's event, for the transaction that opens the request.
// [Notifier.Send] follows it. If the process ends between the two, another sends the event.
func (n *Notifier) Writes(e Event) (writes []store.Write) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, item := range n.itemsOf(e) {
		item.encode()
		writes = append(writes, item.write())
	}
	return writes
}

// itemsOf returns an event's item on each route that takes it. The caller holds mu.
func (n *Notifier) itemsOf(e Event) map[route]*item {
	items := map[route]*item{}
	for r := range n.targets.routes {
		if r.event != e.Type {
			continue
		}
		name, id := n.nameOf(r), e.ID
		if e.Type != ApprovalRequest || id == "" {
			id = rand.Text()
		}
		items[r] = &item{
			key: itemPrefix + store.Hash(name, id), Route: name, Time: time.Now().UTC(),
			Event: new(e.linked(n.targets.page).printable()), Caller: store.Hash(name, e.User, e.Agent, e.Tenant, e.Credential),
		}
	}
	return items
}

// Close gives what is queued a last try, until ctx ends. What is not delivered stays in the store, which must still be open.
func (n *Notifier) Close(ctx context.Context) error {
	n.mu.Lock()
	n.close()
	idle := len(n.lanes) == 0
	n.mu.Unlock()
	defer n.abort()
	stop := context.AfterFunc(ctx, n.abort)
	n.workers.Wait()
	inTime := stop()
	n.end()
	n.saver.Wait()
	if !inTime && !idle {
		return fmt.Errorf("deliver the last webhooks: %w", ctx.Err())
	}
	return nil
}

func (n *Notifier) target(r route) *target {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.targets.routes[r]
}
