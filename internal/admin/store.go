package admin

import (
	"context"
	"io"
	"net/http"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
	"toolpin/internal/store"
)

// The use cases on the store as a whole.
var (
	// ExportStore needs the highest role, since a backup shows who called what, and can be changed and imported.
	ExportStore = defineDownload("store/export", operator.Admin, (*request).exportStore)
	// ConfirmStore is in effect the local operator's, since no other counts while the store is held.
	ConfirmStore = define("store/confirm", operator.Admin, (*request).confirmStore)
)

// Confirmed is what a confirmation has put in force.
type Confirmed struct {
	// Restore is nil if the store awaited no confirmation.
	Restore   *store.Restore      `json:"restore"`
	Keys      []policy.Key        `json:"keys"`
	Operators []operator.Operator `json:"operators"`
	Blocks    []policy.Block      `json:"blocks"`
}

// Remark is an operator's reason.
type Remark struct {
	Reason string `json:"reason,omitempty"`
}

func (r *request) exportStore(w io.Writer) error {
	if err := r.record("export_store", "", audit.Record{}); err != nil {
		return err
	}
	return r.Store.Export(r.ctx, w)
}

func (r *request) confirmStore(remark Remark) (c Confirmed, err error) {
	err = r.Store.Confirm(r.ctx, func(restore store.Restore) error {
		c.Restore = &restore
		return r.record("confirm_store", remark.Reason, audit.Record{})
	})
	c.Keys, c.Operators, c.Blocks = r.VirtualKeys.List(), r.Operators.List(), r.Blocks.List()
	return c, err
}

// A Download is a use case whose result is a file, too large to be held as JSON.
type Download struct{ name string }

// A download is what the route of a [Download] returns.
type download func(io.Writer) error

func defineDownload(name, role string, run func(*request, io.Writer) error) Download {
	routes[name] = route{role, func(r *request, _ io.Reader) (any, error) {
		return download(func(w io.Writer) error { return run(r, w) }), nil
	}}
	return Download{name}
}

// downloadPatience is how long a client may stop reading, since an embedded store cannot grow past its map meanwhile.
const downloadPatience = 10 * time.Second

type downloadWriter struct {
	http.ResponseWriter
	began bool
}

func (w *downloadWriter) Write(text []byte) (int, error) {
	w.began = true
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(downloadPatience)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(text)
}

// serve returns an error only while that can still be sent. A later one cuts the response.
func (d download) serve(w http.ResponseWriter) error {
	out := &downloadWriter{ResponseWriter: w}
	err := d(out)
	if err != nil && out.began {
		panic(http.ErrAbortHandler)
	}
	return err
}

// Open runs the use case in the toolpin that c reaches. A refusal is an [*Error].
func (d Download) Open(ctx context.Context, c *Client) (io.ReadCloser, error) {
	return c.post(ctx, d.name, None{})
}
