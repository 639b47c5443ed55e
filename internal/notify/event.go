// Package notify tells people, by signed webhooks, about what needs them.
package notify

import (
	"fmt"
	"net/url"

	"toolpin/internal/printable"
)

// Servers and callers choose much of an event's text, so it is bounded.
const (
	maxText  = 300
	maxItems = 10
)

// Type is what an event is about.
type Type string

// The types.
const (
	Drift           Type = "drift"
	NewTool         Type = "new_tool"
	ApprovalRequest Type = "approval_request"
	OutcomeUnknown  Type = "outcome_unknown"
)

// Event is one thing that needs a person. It never holds an argument or result value.
type Event struct {
	Type   Type   `json:"-"`
	Server string `json:"server"`
	Kind   string `json:"kind,omitempty"`
	Name   string `json:"name"`
	Digest string `json:"digest,omitempty"`
	// ID is the id of an approval request, or of the call record to clear.
	ID         string `json:"id,omitempty"`
	DecisionID string `json:"decisionId,omitempty"`
	User       string `json:"user,omitempty"`
	Agent      string `json:"agent,omitempty"`
	Tenant     string `json:"tenant,omitempty"`
	// Credential tells apart callers who have no identity, for their share of the queue. It is never sent.
	Credential string `json:"-"`
	// Roles are the roles that must approve.
	Roles    []string `json:"roles,omitempty"`
	Rollback string   `json:"rollback,omitempty"`
	// Changes are a diff's sentences.
	Changes []string `json:"changes,omitempty"`
	// URL opens the item on the review page.
	URL string `json:"url,omitempty"`
}

// linked returns the event with its address on a review page, if there is one.
func (e Event) linked(page string) Event {
	item := url.Values{"server": {e.Server}}
	switch {
	case page == "":
		return e
	case e.Type == ApprovalRequest:
		item = url.Values{"approval": {e.ID}}
	case e.Type == OutcomeUnknown:
		item = url.Values{"call": {e.ID}}
	case len(e.Name) <= maxText:
		item["kind"], item["name"] = []string{e.Kind}, []string{e.Name}
	}
	e.URL = page + "#" + item.Encode()
	return e
}

// printable returns a bounded copy in which hidden characters are spelled out.
func (e Event) printable() Event {
	for _, text := range []*string{&e.Server, &e.Kind, &e.Name, &e.Digest, &e.ID, &e.DecisionID, &e.User, &e.Agent, &e.Tenant, &e.Rollback} {
		*text = printableText(*text)
	}
	e.Roles, e.Changes = printableList(e.Roles), printableList(e.Changes)
	return e
}

func printableText(s string) string { return printable.Line(printable.Clip(s, maxText)) }

func printableList(items []string) (list []string) {
	for _, item := range items[:min(len(items), maxItems)] {
		list = append(list, printableText(item))
	}
	if more := len(items) - maxItems; more > 0 {
		list = append(list, fmt.Sprintf("… and %d more", more))
	}
	return list
}
