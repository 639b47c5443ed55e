package audit

import (
	"fmt"
	"testing"
)

func TestCountsAddUpTheirTokens(t *testing.T) {
	var c counts
	add := func(sent map[string]int) {
		c.add(&Record{Event: Decision, Tool: "send", Verdict: WouldDeny, Setting: "dataFields", Sent: sent}, Known{Tool: true}, maxNamed)
	}
	add(map[string]int{"email": 1})
	add(map[string]int{"email": 2, "ssn": 1})
	written := c.list()
	add(map[string]int{"email": 4})
	c.subtract(written)
	if got := fmt.Sprint(written[0].Sent, c.list()[0].Sent, c.list()[0].Setting); got != "map[email:3 ssn:1] map[email:4]dataFields" {
		t.Errorf("the written count and the rest have %s", got)
	}
}
