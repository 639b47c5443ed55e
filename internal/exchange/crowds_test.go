package exchange_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"toolpin/config"
)

// crowd returns about size bytes of elements. A %d in element counts up.
func crowd(element string, size int) string {
	if !strings.Contains(element, "%d") {
		return strings.Repeat(element+",", size/(len(element)+1)) + element
	}
	text := fmt.Appendf(nil, element, 0)
	for i := 1; len(text) < size; i++ {
		text = fmt.Appendf(append(text, ','), element, i)
	}
	return string(text)
}

func TestMemoryForCrowdsOfTinyValues(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}`
	result := func(members string) string { return `{"jsonrpc":"2.0","id":1,"result":{"content":[],` + members + `}}` }
	tools, onlyApproved := result(`"tools":[…,`+approved+`]`), `"tools":[`+approved+`]`
	// Without want, the reply must pass as it is.
	for _, c := range []struct{ status, reply, element, want string }{
		{"200", tools, `0`, onlyApproved},
		{"200", tools, `{}`, onlyApproved},
		{"200", tools, `{"name":"a"}`, onlyApproved},
		{"200", tools, `{"name":"a","x":%d}`, onlyApproved},
		{"200", tools, `{"name":"%d"}`, onlyApproved},
		{"200", result(`"tools":[{"name":"b","inputSchema":{"enum":[…]}}]`), `0`, `"tools":[]`},
		{"200", result(`"tools":[{"name":"c",…}]`), `"%d":0`, `"tools":[]`},
		{"200", result(`"prompts":[…]`), `0`, `"prompts":[]`},
		{"200", result(`"resources":[…]`), `0`, ""},
		{"200", result(`"structuredContent":{"tools":[…]}`), `0`, ""},
		{"200", result(`"structuredContent":[…]`), `[[[[]]]]`, ""},
		{"200", `[…]`, `0`, "malformed_response"},
		{"200", `[…]`, `{"id":2,"result":{}}`, "limits.batchMessages"},
		{"500", `[…]`, `{}`, ""},
	} {
		name := strings.NewReplacer(approved, "TOOL", `{"jsonrpc":"2.0","id":1,"result":{"content":[],`, "", "…", c.element+",…").Replace(c.reply)
		reply := strings.Replace(c.reply, "…", crowd(c.element, 1<<20), 1)
		body := []byte(reply)
		withFewPins(t, func(p proxy) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got := p.exchange(call, response{c.status, jsonType, ""}, body)
			runtime.ReadMemStats(&after)
			if c.want == "" && got != reply || !strings.Contains(got, c.want) {
				t.Errorf("%s became %.300s", name, got)
			}
			perByte := float64(after.TotalAlloc-before.TotalAlloc) / float64(len(body))
			t.Logf("%s: %.1f bytes allocated for each byte", name, perByte)
			if perByte > 20 {
				t.Errorf("%s takes too much", name)
			}
		})
	}
}

// withFewPins leaves little of the work that limits.pinsPerServer bounds, so that what grows with the message shows.
func withFewPins(t *testing.T, use func(proxy)) {
	withConfig(t, func(c *config.Config) { c.Limits.PinsPerServer = 20 }, use)
}

func TestNameListedManyTimesIsSubstitutedOnce(t *testing.T) {
	for _, posture := range []config.Posture{config.SubstituteDrift, config.WarnDrift} {
		withConfig(t, func(c *config.Config) { c.Servers["crm"].OnDrift = posture }, func(p proxy) {
			reply := strings.Replace(clean, approved, crowd(`{"name":"read","Title":%d}`, 4096), 1)
			if got := p.exchange(request, response{"200", jsonType, ""}, []byte(reply)); got != clean {
				t.Errorf("under %s the list is %.500s", posture, got)
			}
		})
	}
}

func TestPaddingHidesNoDrift(t *testing.T) {
	withFewPins(t, func(p proxy) {
		padded := strings.Replace(clean, approved, crowd(`0,{"name":"%d"}`, 4096)+`,{"name":"read"}`, 1)
		for _, reply := range []string{padded, clean} {
			if got := p.exchange(request, response{"200", jsonType, ""}, []byte(reply)); !strings.Contains(got, `"tools":[]`) {
				t.Errorf("the list is %.500s", got)
			}
		}
	})
}
