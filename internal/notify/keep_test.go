package notify

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"toolpin/internal/keyring"
	"toolpin/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keeping(t *testing.T) Storage {
	dir, keys := t.TempDir(), keyring.Generate()
	db, err := store.Open(t.Context(), nil, filepath.Join(dir, "db"), 100, []string{keys.Keys[0].Fingerprint()})
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return Storage{Store: db, File: filepath.Join(dir, "webhooks"), Keyring: keys}
}

func kept(t *testing.T, k Storage) (entries, size int) {
	all, err := k.Store.Scan(t.Context(), itemPrefix)
	must(t, err)
	for _, entry := range all {
		size += len(entry.Value)
	}
	return len(all), size
}

func TestRequestThatWasOpenedButNeverSentIsAnnounced(t *testing.T) {
	r, k := receive(t), keeping(t)
	first, _ := start(t, time.Hour, r.json())
	first.Keep(k)
	lost, sent := Event{Type: ApprovalRequest, Server: "crm", ID: "lost"}, Event{Type: ApprovalRequest, Server: "crm", ID: "sent"}
	must(t, k.Store.Commit(t.Context(), store.Tx{Writes: append(first.Writes(lost), first.Writes(sent)...)}))
	first.Send(sent)
	finish(t, first)

	next, _ := start(t, time.Hour, r.json())
	next.Keep(k)
	finish(t, next)
	for _, want := range []string{"sent", "lost"} {
		if events := parse[jsonMessage](t, r.next(t)).Data.Events; len(events) != 1 || events[0].ID != want {
			t.Errorf("want %s, got %+v", want, events)
		}
	}
	if entries, _ := kept(t, k); entries != 0 || len(r.got) != 0 {
		t.Errorf("%d entries stay, and %d more messages came", entries, len(r.got))
	}
}

func TestWhatIsKeptOfAFloodIsBounded(t *testing.T) {
	r, k := receive(t), keeping(t)
	n, _ := start(t, time.Hour, r.json())
	n.Keep(k)
	for i := range 3000 {
		n.Send(Event{Type: Drift, Server: "noisy", Name: fmt.Sprint(i), Changes: strings.Split(strings.Repeat(strings.Repeat("<", 300)+",", i%10), ",")})
	}
	n.Send(Event{Type: Drift, Server: "quiet"})
	for saved := false; !saved; saved = !n.outbox.knowsChanges() {
		n.Save()
		time.Sleep(time.Millisecond)
	}
	if entries, size := kept(t, k); entries == 0 || size > (maxQueue+1)*eventSize {
		t.Errorf("%d entries take %d bytes", entries, size)
	}
	finish(t, n)
	if first := parse[jsonMessage](t, r.next(t)); first.Data.Events[1].Server != "quiet" {
		t.Errorf("the second event is %+v", first.Data.Events[1])
	}
}

func (o *outbox) knowsChanges() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.changes) > 0
}

func TestDamagedFileIsNamedAndStopsNothing(t *testing.T) {
	r, k := receive(t), keeping(t)
	must(t, os.WriteFile(k.File, []byte(`{"webhook/`), 0o600))
	n, log := start(t, time.Hour, r.json())
	n.Keep(k)
	n.Send(Event{Type: Drift})
	finish(t, n)
	if _, err := os.Stat(k.File); err == nil || len(r.got) != 1 || !strings.Contains(log.String(), k.File) {
		t.Errorf("%d messages, the file's state is %v, and the log says %s", len(r.got), err, log)
	}
}

func TestEveryServerAndCallerIsNamedWhoeverFloods(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q queue
		parties, total, evicted := map[[2]string]bool{}, 0, 0
		for range rapid.IntRange(1, 20).Draw(t, "bursts") {
			party := [2]string{fmt.Sprint(rapid.IntRange(0, 14).Draw(t, "server")), fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "caller"))}
			parties[party] = true
			for range rapid.SampledFrom([]int{1, 1, 30, 1100}).Draw(t, "events") {
				total++
				evicted += len(q.add(&item{Event: &Event{Server: party[0]}, Caller: party[1]}))
			}
		}
		events := q.inTurns()
		if len(events) != min(total, maxQueue) || len(events)+evicted != total {
			t.Fatalf("of %d events, %d wait and %d are counted", total, len(events), evicted)
		}
		for _, e := range events[:slackShown(events)] {
			delete(parties, [2]string{e.Event.Server, e.Caller})
		}
		if len(parties) > 0 {
			t.Fatalf("no message names %v", parties)
		}
	})
}
