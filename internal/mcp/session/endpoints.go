package session

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"toolpin/internal/store"
)

// endpointTTL clears away the sessions of a toolpin that was killed.
const endpointTTL = 30 * 24 * time.Hour

// An endpointUse says who posts to a URL.
type endpointUse string

const (
	noEndpoint  endpointUse = ""
	ownEndpoint endpointUse = "open"
	// sharedEndpoint is its stream's own URL, where clients of later revisions post too.
	sharedEndpoint endpointUse = "shared"
)

// endpointSession names a session by its URL's query, where there is one, since a gateway in front may rewrite the path.
func endpointSession(endpoint *url.URL) string {
	return "\nendpoint " + store.Hash(cmp.Or(endpoint.Query().Encode(), endpoint.Path))
}

func endpointKey(server, session string) string { return "endpoint/" + store.Hash(server, session) }

// An endpointState is stored as its use, then crowdedMark if that holds, a space and its streams.
type endpointState struct {
	use endpointUse
	// crowded says that the endpoint has had two streams at once since it was opened.
	crowded bool
	streams int
	version uint64
}

const crowdedMark = "+crowded"

// endpoints counts the streams that have named each endpoint, since a server may give them all the same.
type endpoints struct {
	store store.Store
	plain plainTargets

	mu sync.Mutex
	// local holds this replica's own, for when the store cannot be read.
	local map[string]endpointState
}

// read returns, with an error, what this replica knows.
func (e *endpoints) read(ctx context.Context, key string) (endpointState, error) {
	stored, err := e.store.Get(ctx, key)
	if err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		return e.local[key], err
	}
	marked, count, _ := strings.Cut(string(stored.Value), " ")
	use, crowded := strings.CutSuffix(marked, crowdedMark)
	streams, _ := strconv.Atoi(count) // An endpoint that is not on record has none.
	return endpointState{endpointUse(use), crowded, streams, stored.Version}, nil
}

func (e *endpoints) enter(ctx context.Context, key string, use endpointUse) error {
	defer e.plain.forget()
	_, err := e.countStored(ctx, key, use, 1)
	if err == nil {
		e.countLocal(key, use, 1)
	}
	return err
}

func (e *endpoints) leave(ctx context.Context, key string, use endpointUse) (streams int, _ error) {
	e.countLocal(key, use, -1)
	return e.countStored(ctx, key, use, -1)
}

func (e *endpoints) countStored(ctx context.Context, key string, use endpointUse, change int) (streams int, _ error) {
	ctx = context.WithoutCancel(ctx)
	for {
		was, err := e.read(ctx, key)
		if err != nil {
			return 0, err
		}
		streams = was.streams + change
		write, marked := store.Write{Key: key, TTL: endpointTTL, Conditional: true, Version: was.version}, string(use)
		if streams > 1 || was.crowded {
			marked += crowdedMark
		}
		if streams > 0 {
			write.Value = []byte(marked + " " + strconv.Itoa(streams))
		}
		if err = e.store.Commit(ctx, store.Tx{Writes: []store.Write{write}}); !errors.Is(err, store.ErrConflict) {
			return streams, err
		}
	}
}

func (e *endpoints) countLocal(key string, use endpointUse, change int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.local == nil {
		e.local = map[string]endpointState{}
	}
	e.local[key] = endpointState{use: use, streams: e.local[key].streams + change}
	if e.local[key].streams == 0 {
		delete(e.local, key)
	}
}
