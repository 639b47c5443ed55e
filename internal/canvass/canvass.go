// Package canvass lets a replica put a question to the others. Questions and answers go through
// the store that they share, so no replica needs another's address or trust beyond that.
package canvass

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"toolpin/internal/store"
)

const (
	questionPrefix = "question/"
	// patience is how long an asker waits for a replica, which may have died since it renewed its lease.
	patience = 3 * time.Second
	// lifetime is how long the store keeps a question or an answer.
	lifetime     = 3 * patience
	lookInterval = 20 * time.Millisecond
	// atOnce is how many questions a replica works on. As many again wait, and the rest go unanswered.
	atOnce = 4
)

func answerKey(question, replica string) string {
	return "answer/" + strings.TrimPrefix(question, questionPrefix) + "/" + replica
}

// Replica asks and answers. It is safe for concurrent use.
type Replica struct {
	db   *store.DB
	name string
}

// Join has answer called for each question of another replica, until leave is.
func Join(db *store.DB, name string, answer func(ctx context.Context, question []byte) []byte) (r *Replica, leave func()) {
	r = &Replica{db, name}
	questions := make(chan string, atOnce)
	db.Watch(questionPrefix, func(_ context.Context, keys []string) error {
		for _, key := range slices.DeleteFunc(keys, r.hasAsked) {
			select {
			case questions <- key:
			default:
			}
		}
		return nil
	})
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case key := <-questions:
					r.reply(ctx, key, answer)
				case <-ctx.Done():
				}
			}
		})
	}
	return r, func() {
		cancel()
		workers.Wait()
	}
}

func (r *Replica) ownPrefix() string { return questionPrefix + r.name + "/" }

func (r *Replica) hasAsked(key string) bool { return strings.HasPrefix(key, r.ownPrefix()) }

// reply reports no failure, since the asker counts the replicas that stay silent.
func (r *Replica) reply(ctx context.Context, key string, answer func(context.Context, []byte) []byte) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	question, err := r.db.Get(ctx, key)
	if err == nil && question.Version != 0 {
		_ = r.put(ctx, answerKey(key, r.name), answer(ctx, question.Value))
	}
}

func (r *Replica) put(ctx context.Context, key string, value []byte) error {
	return r.db.Commit(ctx, store.Tx{Writes: []store.Write{{Key: key, Value: value, TTL: lifetime}}})
}

// Ask returns the answers of those of the others that gave one in time, by name.
func (r *Replica) Ask(ctx context.Context, question []byte, others []string) (map[string][]byte, error) {
	key, answers := r.ownPrefix()+rand.Text(), map[string][]byte{}
	if len(others) == 0 {
		return answers, nil
	}
	if err := r.put(ctx, key, question); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(patience); len(answers) < len(others) && time.Now().Before(deadline); {
		time.Sleep(lookInterval)
		for _, other := range others {
			if answers[other] != nil {
				continue
			}
			answer, err := r.db.Get(ctx, answerKey(key, other))
			if err != nil {
				return answers, err
			}
			if answer.Version != 0 {
				answers[other] = answer.Value
			}
		}
	}
	return answers, nil
}
