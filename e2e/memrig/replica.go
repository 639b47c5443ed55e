package memrig

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing/synctest"
	"time"

	"toolpin/config"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
	"toolpin/internal/guard"
	"toolpin/internal/journal"
	"toolpin/internal/keyring"
	"toolpin/internal/notify"
	"toolpin/internal/service"
	"toolpin/internal/telemetry"
)

// LocalToken is the token of each replica's local operator.
const LocalToken = "tpo_local"

// A Replica is one toolpin. Each start gives it a new core.
type Replica struct {
	*service.Core
	fleet *Fleet
	state service.State
	// epoch is the store's when the replica last started.
	epoch string
	api   http.Handler
	open  []*Exchange
}

func (r *Replica) keyring() *keyring.Keyring {
	keys, err := keyring.Load(r.fleet.state.Keyring(nil))
	rig.Must(r.fleet.T, err)
	return keys
}

func (r *Replica) compile() *guard.Snapshot {
	cfg, err := r.fleet.load()
	rig.Must(r.fleet.T, err)
	if r.fleet.isShared() {
		cfg.Store = new(config.Store)
	}
	snapshot, err := guard.Compile(cfg, r.keyring())
	rig.Must(r.fleet.T, err)
	return snapshot
}

func (r *Replica) start() {
	if r.fleet.isShared() {
		r.join()
	} else {
		r.Core, r.state = r.fleet.holder.Core(), r.fleet.state
	}
	r.api = (&admin.API{Parts: r.Admin(), Token: LocalToken, AuditDir: r.state.Audit()}).Handler()
}

// join builds a core on the holder's store.
func (r *Replica) join() {
	t, db := r.fleet.T, r.fleet.holder.Core().Store
	log, err := audit.Open(r.state.Audit(), audit.Options{Keyring: r.keyring(), Log: silent})
	rig.Must(t, err)
	j := &journal.Journal{Log: silent, Notifier: notify.New(silent), Telemetry: telemetry.Local(), Audit: log}
	r.Core, err = service.NewCore(t.Context(), r.compile(), db, j, false)
	rig.Must(t, err)
	synctest.Wait()
	if restored := db.Imported() && r.epoch != db.Epoch(); restored {
		rig.Must(t, r.Recall(r.state.Audit()).CatchUp(t.Context(), time.Now()))
	}
	r.epoch = db.Epoch()
	r.Guard.Tidy(t.Context())
}

func (r *Replica) stop() {
	for _, x := range slices.Clone(r.open) {
		x.Close()
	}
	if r.fleet.isShared() {
		r.Syncer.Close()
		rig.Must(r.fleet.T, r.Audit.Close())
	}
}

// Crash kills the replica and starts it again. Nothing ends the calls that it had open.
func (r *Replica) Crash() {
	f := r.fleet
	if !f.isShared() {
		f.Kill()
		rig.Must(f.T, f.Start())
		return
	}
	for _, x := range r.open {
		x.closed = true
	}
	r.open = nil
	f.withoutTrace(r.stop, r.state)
	r.start()
	synctest.Wait()
}

// Records returns what the replica's audit log has that matches.
func (r *Replica) Records(filter audit.Filter) (records []audit.Record) {
	rig.Must(r.fleet.T, r.Audit.Flush())
	rig.Must(r.fleet.T, audit.Tail(r.state.Audit(), filter, func(record *audit.Record) error {
		records = append(records, *record)
		return nil
	}))
	return records
}

// Try runs an operator's use case through a replica's admin API.
func Try[In, Out any](r *Replica, token string, op admin.Op[In, Out], in In) (Out, error) {
	defer synctest.Wait()
	ctx := context.WithValue(r.fleet.T.Context(), inMemory{}, r.api)
	return op.Call(ctx, &admin.Client{URL: scheme + "://localhost", Token: token}, in)
}

// Do is [Try] as the local operator, and must succeed.
func Do[In, Out any](r *Replica, op admin.Op[In, Out], in In) Out {
	r.fleet.T.Helper()
	out, err := Try(r, LocalToken, op, in)
	rig.Must(r.fleet.T, err)
	return out
}

const scheme = "memrig"

// inMemory hands a request to the handler in its context.
type inMemory struct{}

func init() { http.DefaultTransport.(*http.Transport).RegisterProtocol(scheme, inMemory{}) }

func (inMemory) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	request.Context().Value(inMemory{}).(http.Handler).ServeHTTP(response, request)
	return response.Result(), nil
}
