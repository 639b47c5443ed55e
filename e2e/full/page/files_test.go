//go:build full

package page_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"toolpin/e2e/rig"
)

func TestSkillAndAppAreReviewedInThePage(t *testing.T) {
	const skill, app, steps = "skill://refunds/SKILL.md", "ui://orders/view.html", "Check the <b>order</b>."
	p, server := changed(t, rig.Config("", "trust: review"), nil, nil)
	answer := func(method, uri, result string) rig.Reply {
		server.Handle(method, func(w http.ResponseWriter, r *rig.Seen) { rig.WriteJSON(w, r.Result(result)) })
		return p.Request(method, `{"uri":"`+uri+`"}`)
	}
	read := func(uri, text string) rig.Reply {
		return answer("resources/read", uri, fmt.Sprintf(`{"contents":[{"uri":%q,"text":%q}]}`, uri, text))
	}
	answer("skills/get", skill, fmt.Sprintf(`{"skill":{"uri":%q,"frontmatter":{"description":"Refunds an order."},"resources":[{"uri":%[1]q,"digest":"sha256:%x"}]}}`, skill, sha256.Sum256([]byte(steps))))
	read(skill, steps)
	b := signedIn(t, p)
	b.shows(".pane", skill, "Refunds an order.", steps)
	b.click(approve)
	b.shows(".pane", "Nothing else awaits review")

	read(app, "<script>first()</script>")
	b.click(".entry")
	b.shows(".pane", app, "<script>first()</script>")
	b.click(approve)
	b.shows(".pane", "Nothing else awaits review")
	read(app, "<script>second()</script>")
	b.shows(".entries", "drifted")
	b.click(".receipt button")
	b.shows("ins", "second")
	if reply := read(skill, steps); reply.Reason() != "" {
		t.Errorf("the approved file got %s", reply)
	}
}
