package e2e

import (
	"net/http"
	"testing"

	"toolpin/e2e/rig"
)

// Many servers answer every preflight in a CORS layer, and check the origin only behind it.
func TestPageReadsAReplayOnlyIfTheServerHasServedItsOrigin(t *testing.T) {
	t.Parallel()
	const app, stranger = "https://app.test", "https://stranger.test"
	_, server, ann := underContract(t, "permissionClass: draft")
	server.Handle("*", func(w http.ResponseWriter, r *rig.Seen) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		switch {
		case r.HTTP.Method == http.MethodOptions:
		case r.HTTP.Header.Get("Origin") != app:
			w.WriteHeader(http.StatusForbidden)
		default:
			rig.WriteJSON(w, r.Result(rig.TextResult("receipt")))
		}
	})
	whoReads := func(origin string) string {
		page := ann.With("Origin", origin)
		page.Send(http.MethodOptions, "", "")
		replay := page.With("Idempotency-Key", "k").Call("refund", "{}")
		equal(t, "the mark of a replay", replay.Header.Get("x-toolpin-replay"), "true")
		return replay.Header.Get("Access-Control-Allow-Origin")
	}
	server.Allows(ann.With("Origin", app, "Idempotency-Key", "k"), "refund", "{}")
	equal(t, "who may read the app's replay", whoReads(app), "*")
	equal(t, "who may read a stranger's", whoReads(stranger), "")

	batch := ann.With("Origin", stranger).Post("[" + wireCall(1, "absent", "{}") + "," +
		wireRequest(2, "tools/call", `{"name":"refund","arguments":{},"_meta":{"toolpin/idempotencyKey":"k"}}`) + "]")
	contains(t, batch.Body, "tool_unlisted", "receipt")
	equal(t, "who may read a stranger's, beside a denial", batch.Header.Get("Access-Control-Allow-Origin"), "")
}
