package calls

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolpin/internal/codec"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// Evidence is what is kept of one call.
type Evidence struct {
	ID      string  `json:"id"`
	Subject Subject `json:"call,omitzero"`
	// Input is the arguments that were checked and forwarded.
	Input json.RawMessage `json:"validatedInput,omitempty"`
	// Changes are what toolpin changed in the arguments, and Diffs the diffs that the result carries.
	Changes []Change `json:"changes,omitempty"`
	Diffs   []string `json:"diffs,omitempty"`
	Outcome State    `json:"outcome,omitempty"`
	// Result and Error are as the server sent them. Cause is toolpin's own account of a failure.
	Result json.RawMessage `json:"result,omitempty"`
	Error  json.RawMessage `json:"error,omitempty"`
	Cause  string          `json:"cause,omitempty"`
}

// Change is one argument that toolpin set, changed or removed.
type Change struct {
	Argument  string          `json:"argument"`
	Sent      json.RawMessage `json:"sent,omitempty"`
	Forwarded json.RawMessage `json:"forwarded,omitempty"`
}

func evidenceKey(id, part string) string { return "evidence/" + id + "/" + part }

func (r *Record) keeps(item string) bool { return slices.Contains(r.Evidence, item) }

// maxKeptUnasked bounds the arguments that are kept of a write whose contract says nothing of a checkpoint.
const maxKeptUnasked = 16 << 10

// keepsIntent reports whether a person would need the arguments, should the outcome stay open.
func (in *Input) keepsIntent() bool {
	execution := &in.Terms.Execution
	return execution.Checkpoints() || execution.Checkpoint == "" && in.Class.Writes() && len(in.Args.Raw()) <= maxKeptUnasked
}

// inputEvidence also holds the arguments of an intent.
func (in *Input) inputEvidence(r *Record) []store.Write {
	e := Evidence{ID: r.ID, Subject: r.Subject}
	if r.keeps("validated-input") {
		e.Input = []byte(in.Args.Raw())
	}
	if r.keeps("diff") {
		e.Changes = changes(in.Sent, in.Args)
	}
	var writes []store.Write
	if len(r.Evidence) > 0 {
		writes = append(writes, in.Cipher.sealed(evidenceKey(r.ID, "input"), codec.MustMarshal(e), r.Retention))
	}
	if r.Intent = e.Input == nil && in.keepsIntent(); r.Intent {
		e.Input = []byte(in.Args.Raw())
		writes = append(writes, in.Cipher.sealed(evidenceKey(r.ID, "intent"), codec.MustMarshal(e), r.Retention))
	}
	return writes
}

func changes(sent, forwarded strictjson.Value) (all []Change) {
	byName := map[string]Change{}
	for name, value := range sent.Members() {
		byName[name] = Change{Argument: name, Sent: []byte(value.Raw())}
	}
	for name, value := range forwarded.Members() {
		byName[name] = Change{name, byName[name].Sent, []byte(value.Raw())}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if c := byName[name]; string(c.Sent) != string(c.Forwarded) {
			all = append(all, c)
		}
	}
	return all
}

// outcomeEvidence also drops an intent's arguments, once nobody needs them to find out what happened.
func (r *Record) outcomeEvidence(cipher *Cipher, outcome Outcome) (writes []store.Write) {
	if r.Intent && !outcome.State.IsOpen() {
		writes = append(writes, store.Write{Key: evidenceKey(r.ID, "intent")})
	}
	if len(r.Evidence) == 0 {
		return writes
	}
	reply, _ := strictjson.ParseString(outcome.Served, strictjson.Ceiling)
	e, result := Evidence{ID: r.ID, Outcome: outcome.State}, reply.Get("result")
	if r.keeps("result") || r.keeps("errors") && result.Get("isError").IsTrue() {
		e.Result = []byte(result.Raw())
	}
	if r.keeps("errors") {
		e.Error, e.Cause = []byte(reply.Get("error").Raw()), outcome.Cause
	}
	if r.keeps("diff") {
		e.Diffs = diffsIn(result, false, nil)
	}
	return append(writes, cipher.sealed(evidenceKey(r.ID, "outcome"), codec.MustMarshal(e), r.Retention))
}

// diffsIn finds what a result calls a diff or a patch, and every text with a unified diff's hunk.
func diffsIn(v strictjson.Value, named bool, found []string) []string {
	if text := v.Text(); text != "" && (named || strings.HasPrefix(text, "@@ -") || strings.Contains(text, "\n@@ -")) {
		return append(found, text)
	}
	if named && v.IsSet() {
		return append(found, v.Raw())
	}
	media := v.Get("mimeType").Text()
	for key, member := range v.Members() {
		found = diffsIn(member, key == "diff" || key == "patch" || key == "text" && (strings.HasSuffix(media, "diff") || strings.HasSuffix(media, "patch")), found)
	}
	for element := range v.Elements() {
		found = diffsIn(element, false, found)
	}
	return found
}

// ErrNoEvidence says that nothing is kept of a call.
var ErrNoEvidence = errors.New("there is no such call with evidence or an open checkpoint")

// Evidence opens what is kept of a call.
func (l *Ledger) Evidence(ctx context.Context, cipher *Cipher, id string) (e Evidence, err error) {
	parts, err := l.store.Scan(ctx, evidenceKey(id, ""))
	if err == nil && len(parts) == 0 {
		err = fmt.Errorf("%w: %.100q", ErrNoEvidence, id)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		var text []byte
		if text, err = cipher.open(parts[i]); err == nil {
			err = codec.Unmarshal(text, &e)
		}
	}
	return e, err
}
