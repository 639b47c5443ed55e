package calls

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"toolpin/internal/decision"
	"toolpin/internal/printable"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

const (
	// ConfirmArgument carries a confirmation code.
	ConfirmArgument = "_confirm"

	confirmTTL = 10 * time.Minute
	maxShown   = 8 << 10
)

// Confirmation is what a request says about being confirmed.
type Confirmation struct {
	// Code is from the [ConfirmArgument] or, where Elicits is set, from the request's state.
	Code string
	// Elicits says that the client can put a question to its user, and Answer is what the user said.
	Elicits bool
	Answer  string
}

// OfferConfirm adds the [ConfirmArgument] to a listed definition.
func OfferConfirm(definition strictjson.Value, patch *strictjson.Patch) {
	const property = `{"type":"string","description":"Leave this out, unless an earlier call with the same arguments returned a confirmation code and the user has agreed."}`
	switch input := definition.Get("inputSchema"); {
	case input.Get("properties").Kind() == strictjson.Object:
		patch.Set(input.Get("properties"), ConfirmArgument, property)
	case input.Kind() == strictjson.Object:
		patch.Set(input, "properties", `{"`+ConfirmArgument+`":`+property+`}`)
	}
}

// A code is its expiry and a random ticket, sealed to the call. Giving one out stores nothing.
func (in *Input) codeBinding() string {
	return in.binding(fmt.Sprint("confirm, eliciting: ", in.Confirmation.Elicits))
}

func (in *Input) planConfirmation(record *Record, claims *Claims) *decision.Denial {
	if !in.Confirm {
		return nil
	}
	plain, valid := in.Cipher.sealer.Open(in.Confirmation.Code, in.codeBinding())
	if !valid {
		return in.Propose()
	}
	left := time.Until(time.Unix(int64(binary.BigEndian.Uint32(plain)), 0))
	switch {
	case in.Confirmation.Elicits && in.Confirmation.Answer != "accept":
		return decision.Deny(decision.ConfirmationRequired, "The user did not confirm this call, so it was not run. Do not retry unless they ask for it.").Because("the user did not accept")
	case left <= 0:
		return in.Propose()
	}
	record.Ticket = "confirm/" + hex.EncodeToString(plain[4:])
	claims.Adds = append(claims.Adds, ticket(record.Ticket, 1))
	return nil
}

// ticket takes a code's one use, or with -1 gives it back.
func ticket(key string, delta int64) store.Add {
	return store.Add{Key: key, Floor: max(0, -delta), Delta: delta, Ceiling: 1, TTL: 2 * confirmTTL, Durable: true}
}

// Propose is the denial for a call that has no unused code. It shows the user what to confirm, with a new one.
func (in *Input) Propose() *decision.Denial {
	plain := binary.BigEndian.AppendUint32(nil, uint32(time.Now().Add(confirmTTL).Unix())) //nolint:gosec // It holds until 2106.
	plain = append(plain, make([]byte, 8)...)
	_, _ = rand.Read(plain[4:]) // It never fails.
	code := in.Cipher.sealer.Seal(plain, in.codeBinding())
	if in.Confirmation.Elicits {
		d := decision.Deny(decision.ConfirmationRequired, "The user must confirm this call.")
		d.Question = &decision.Question{Text: "Allow this call?\n" + in.describe(), Code: code}
		return d
	}
	var stale string
	if in.Confirmation.Code != "" {
		stale = "That code is used, expired or for another call. "
	}
	return decision.Deny(decision.ConfirmationRequired, "%sNothing was run yet. Show the user this proposal:\n%s\nIf they agree, repeat the call with the same arguments and %q: %q. The code works once, for %d minutes.",
		stale, in.describe(), ConfirmArgument, code, confirmTTL/time.Minute).With("code", code)
}

// describe shows the arguments as they were sent, so that a PII token stays one.
func (in *Input) describe() string {
	text := fmt.Sprintf("Run %s on %s", in.Tool, in.Server)
	if effects := strings.Join(in.SideEffects, ", "); effects != "" {
		text += " (" + effects + ")"
	}
	arguments := strings.Join(strings.FieldsFunc(abridged(in.Sent), func(r rune) bool { return r == '\n' || r == '\r' || r == '\t' }), " ")
	if len(arguments) > maxShown {
		arguments = fmt.Sprintf("%s and %d more bytes that are not shown", printable.Clip(arguments, maxShown), len(arguments)-maxShown)
	}
	return printable.Line(text + " with " + arguments)
}

// abridged shortens the long strings of large arguments, so that one of them cannot push the others out of sight.
func abridged(arguments strictjson.Value) string {
	const longest = 256
	var patch strictjson.Patch
	var visit func(strictjson.Value)
	visit = func(v strictjson.Value) {
		if text := v.Text(); len(text) > longest {
			patch.Replace(v, strictjson.Quote(fmt.Sprintf("%s (%d more bytes)", printable.Clip(text, longest), len(text)-longest)))
		}
		for _, member := range v.Members() {
			visit(member)
		}
		for element := range v.Elements() {
			visit(element)
		}
	}
	if len(arguments.Raw()) > maxShown {
		visit(arguments)
	}
	return string(patch.Apply(arguments))
}
