package audit

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"toolpin/internal/printable"
)

// Callers and servers choose much of a record's text, so it is bounded.
const (
	maxText  = 8 << 10
	maxItems = 256
)

// opening starts every line, and can stand nowhere else in one.
const opening = `{"time":"`

// appendBody appends r as a JSON object that is still open. It is written out
// by hand because it runs twice for every call.
func appendBody(b []byte, r *Record) []byte {
	b = append(r.Time.AppendFormat(append(b, opening...), time.RFC3339Nano), '"')
	b = appendText(append(b, `,"event":`...), string(r.Event))
	b = appendField(b, `,"decisionId":`, r.DecisionID)
	b = appendField(b, `,"server":`, r.Server)
	b = appendField(b, `,"method":`, r.Method)
	b = appendField(b, `,"kind":`, r.Kind)
	b = appendField(b, `,"tool":`, r.Tool)
	b = appendField(b, `,"digest":`, r.Digest)
	b = appendField(b, `,"user":`, r.User)
	b = appendField(b, `,"agent":`, r.Agent)
	b = appendField(b, `,"tenant":`, r.Tenant)
	b = appendField(b, `,"decision":`, r.Verdict)
	b = appendField(b, `,"reason":`, r.Reason)
	b = appendField(b, `,"detail":`, r.Detail)
	b = appendField(b, `,"outcome":`, r.Outcome)
	if r.DurationMs != 0 {
		b = strconv.AppendFloat(append(b, `,"durationMs":`...), r.DurationMs, 'f', -1, 64)
	}
	b = appendField(b, `,"traceId":`, r.TraceID)
	b = appendField(b, `,"action":`, r.Action)
	b = appendField(b, `,"from":`, r.From)
	b = appendField(b, `,"to":`, r.To)
	b = appendField(b, `,"operator":`, r.Operator)
	b = appendField(b, `,"note":`, r.Note)
	b = appendField(b, `,"approval":`, r.Approval)
	b = appendList(b, `,"approvers":`, r.Approvers)
	b = appendField(b, `,"role":`, r.Role)
	b = appendField(b, `,"contract":`, r.Contract)
	b = appendField(b, `,"contractDigest":`, r.ContractDigest)
	b = appendField(b, `,"class":`, r.Class)
	b = appendList(b, `,"sideEffects":`, r.SideEffects)
	b = appendField(b, `,"rollback":`, r.Rollback)
	b = appendField(b, `,"key":`, r.Key)
	b = appendField(b, `,"idempotency":`, r.Idempotency)
	if r.Derived {
		b = append(b, `,"derived":true`...)
	}
	b = appendList(b, `,"changes":`, r.Changes)
	b = appendField(b, `,"image":`, r.Image)
	b = appendField(b, `,"version":`, r.Version)
	if r.Count != 0 {
		b = strconv.AppendInt(append(b, `,"count":`...), int64(r.Count), 10)
	}
	if r.isCount() {
		b = append(r.Last.AppendFormat(append(b, `,"last":"`...), time.RFC3339Nano), '"')
	}
	return b
}

func appendField(b []byte, name, value string) []byte {
	if value == "" {
		return b
	}
	return appendText(append(b, name...), value)
}

func appendList(b []byte, name string, values []string) []byte {
	if len(values) == 0 {
		return b
	}
	b = append(append(b, name...), '[')
	for _, value := range values[:min(len(values), maxItems)] {
		b = append(appendText(b, value), ',')
	}
	if more := len(values) - maxItems; more > 0 {
		b = fmt.Appendf(b, `"… and %d more",`, more)
	}
	return append(b[:len(b)-1], ']')
}

var quoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendText(b []byte, s string) []byte {
	if len(s) > maxText || !isPlain(s) {
		s = printable.Line(quoting.Replace(printable.Clip(s, maxText)))
	}
	return append(append(append(b, '"'), s...), '"')
}

var special = func() (table [256]byte) {
	for c := range table {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			table[c] = 1
		}
	}
	return table
}()

func isPlain(s string) bool {
	var found byte
	for ; len(s) >= 4; s = s[4:] {
		found |= special[s[0]] | special[s[1]] | special[s[2]] | special[s[3]]
	}
	for i := range len(s) {
		found |= special[s[i]]
	}
	return found == 0
}
