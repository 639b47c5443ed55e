package notify

import (
	"fmt"
	"strings"
	"time"

	"toolpin/internal/codec"
)

const slack = "slack"

const (
	jsonEvents   = 100
	slackEvents  = 10
	slackCallers = 100
	// slackText is under the 3,000 characters that Slack takes in a section.
	slackText = 2900
)

// jsonMessage is the payload that Standard Webhooks recommends.
type jsonMessage struct {
	Type      Type      `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      batch     `json:"data"`
}

// A batch is events of one type. Count includes those that are not listed.
type batch struct {
	Count  int     `json:"count"`
	Events []Event `json:"events"`
}

func (r route) body(b batch, now time.Time) []byte {
	if r.format == slack {
		return codec.MustMarshal(slackMessage(r.event, b))
	}
	return codec.MustMarshal(jsonMessage{r.event, now, b})
}

// slackShown returns how many of the events, which take turns, Slack shows. They fill
// whole messages, and name every server, and every caller within the first slackCallers.
func slackShown(events []*item) (shown int) {
	servers, callers := map[string]bool{}, map[[2]string]bool{}
	for i, e := range events {
		caller := [2]string{e.Event.Server, e.Caller}
		if !servers[e.Event.Server] || !callers[caller] && i < slackCallers {
			shown = (i/slackEvents + 1) * slackEvents
		}
		servers[e.Event.Server], callers[caller] = true, true
	}
	return min(shown, len(events))
}

// The commands hold no name, because people paste them into a shell and servers choose the names.
var wording = map[Type]struct{ one, many, next string }{
	Drift:           {"An approved definition changed", "%d approved definitions changed", "Review with: toolpin pins list"},
	NewTool:         {"A new definition awaits review", "%d new definitions await review", "Review with: toolpin pins list"},
	ApprovalRequest: {"A call awaits approval", "%d calls await approval", "Decide with: toolpin approvals list"},
	OutcomeUnknown:  {"A call's outcome is unknown", "%d calls' outcomes are unknown", "Check with: toolpin calls list"},
}

type object = map[string]any

// slackMessage puts others' text in plain_text blocks only, where Slack reads no
// markup. The top-level text is markup, and holds toolpin's words alone.
func slackMessage(t Type, b batch) object {
	title := "toolpin: " + wording[t].one
	if b.Count > 1 {
		title = "toolpin: " + fmt.Sprintf(wording[t].many, b.Count)
	}
	blocks := []object{slackBlock("header", title)}
	for _, e := range b.Events {
		blocks = append(blocks, slackBlock("section", slackEscape(e.describe())))
		if e.URL != "" {
			// The server's words are percent-encoded in the address, so none of them is markup.
			link := "<" + strings.ReplaceAll(e.URL, "&", "&amp;") + "|Open it on the review page>"
			blocks = append(blocks, object{"type": "context", "elements": []object{{"type": "mrkdwn", "text": link, "verbatim": true}}})
		}
	}
	next := wording[t].next
	if more := b.Count - len(b.Events); more > 0 {
		next = fmt.Sprintf("… and %d more. %s", more, next)
	}
	return object{"text": title, "blocks": append(blocks, slackBlock("section", next)), "unfurl_links": false, "unfurl_media": false}
}

func slackBlock(kind, text string) object {
	return object{"type": kind, "text": object{"type": "plain_text", "text": text, "emoji": false}}
}

// Slack's control characters become entities, and a URL stops being one.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "://", "[:]//")

func slackEscape(text string) string {
	if text = slackEscapes.Replace(text); len(text) <= slackText {
		return text
	}
	text = text[:slackText]
	if entity := strings.LastIndexByte(text, '&'); entity > strings.LastIndexByte(text, ';') {
		text = text[:entity]
	}
	return strings.ToValidUTF8(text, "") + "…"
}

// describe gives each value a labelled line of its own. Values hold no line break, so none can pose as another.
func (e Event) describe() string {
	var lines []string
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, label+": "+value)
		}
	}
	add("Server", e.Server)
	add("Kind", e.Kind)
	add("Name", e.Name)
	add("Id", e.ID)
	add("Digest", e.Digest)
	add("User", e.User)
	add("Agent", e.Agent)
	add("Tenant", e.Tenant)
	add("Needs", strings.Join(e.Roles, ", "))
	add("Rollback", e.Rollback)
	add("Decision", e.DecisionID)
	for _, change := range e.Changes {
		add("Change", change)
	}
	return "• " + strings.Join(lines, "\n")
}
