package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolpin/e2e/memrig"
	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/internal/audit"
	"toolpin/internal/guard"
)

const foretoldConfig = `version: 1
identity: {headers: {user: x-user, tenant: x-tenant}}
servers:
  crm:
    mode: %s
    pii: {classes: [email, ssn], fields: [{class: name, names: [fullName]}]}
    deny:
      - {tools: [purge], resources: ["crm://closed/*"]}
      - {users: [guest]}
    tools:
      credit: {dataClasses: [ssn], dataFields: [ssn]}
      refund: {rules: [{require: args.total < 100}]}
      slow: {permissionClass: read-only, execution: {timeoutSeconds: 1}}
  mail:
    mode: %s
    tools:
      greet: {dataClasses: [name]}
`

const customer = `{"content":[],"structuredContent":{"fullName":"Kim Larsen","email":"kim@acme.example","ssn":"536-22-8145"}}`

var personalValues = []string{"Kim Larsen", "kim@acme.example", "536-22-8145"}

func foretelling(t *testing.T, replicas int, crm, mail string, test func(*memrig.Scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &memrig.Scene{Fleet: memrig.Start(t, replicas, fmt.Sprintf(foretoldConfig, crm, mail))}
		s.Client = s.As("ann")
		s.List(crmTools...)
		atMail(s.Client).List(rig.Tools("post", "greet")...)
		test(s)
	})
}

var crmTools = append(rig.Tools("get", "send", "credit", "refund", "purge", "slow"), `{"name":"page","inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}`)

func atMail(c memrig.Client) memrig.Client {
	c.Server = "mail"
	return c
}

// readCustomer returns the name, the address and the number as the client got them.
func readCustomer(c memrig.Client) (name, email, ssn string) {
	got := regexp.MustCompile(`"fullName":"(.*?)","email":"(.*?)","ssn":"(.*?)"`).FindStringSubmatch(c.Call("get", "{}").Returns(customer).Body)
	return got[1], got[2], got[3]
}

// playDay is a client that passes on what it has read. It reads at the first replica, and calls at the last.
func playDay(s *memrig.Scene) {
	c := s.Via(s.Replicas[len(s.Replicas)-1])
	answer := func(x *memrig.Exchange, result string) {
		if x.Forwarded {
			x.Returns(result)
		}
	}
	for range 3 {
		s.List(crmTools...)
		s.Post(memrig.Request(1, "resources/list", "{}")).Returns(`{"resources":[{"uri":"crm://closed/1"},{"uri":"crm://open/1","name":"lee@acme.example"}]}`)
		s.As("guest").List(crmTools...)
	}
	s.Post(memrig.Request(1, "prompts/list", "{}")).Returns(`{"prompts":[{"name":"letter"}]}`)
	page := s.Post(memrig.Request(1, "resources/list", "{}")).Returns(`{"resources":[{"uri":"crm://staff/lee@acme.example"}]}`)
	listed := regexp.MustCompile(`"uri":"(.*?)"`).FindStringSubmatch(page.Body)[1]
	name, email, ssn := readCustomer(s.Client)
	answer(c.Call("send", `{"body":"Write to `+email+`, please."}`), customer)
	answer(c.Call("send", `{"to":"typed@acme.example"}`), `{"content":[]}`)
	answer(c.Call("credit", `{"ssn":"`+ssn+`"}`), rig.TextResult("536-22-8145 is good"))
	answer(c.Call("credit", `{"note":"`+ssn+`"}`), `{"content":[]}`)
	answer(c.Call("credit", `{"note":"`+email+`"}`), `{"content":[]}`)
	answer(c.Call("purge", `{"who":["`+email+`"]}`), `{"content":[]}`)
	answer(c.Call("refund", `{"amount":1}`), `{"content":[]}`)
	answer(c.Call("page", `{"n":"7"}`), `{"content":[]}`)
	answer(c.Call("page", `{"n":"seven"}`), `{"content":[]}`)
	answer(c.Post(memrig.Request(1, "prompts/get", `{"name":"letter","arguments":{"to":"`+name+`"}}`)), `{"messages":[]}`)
	for _, uri := range []string{"crm://people/" + email, "crm://people/" + url.QueryEscape(email), listed} {
		answer(c.Post(memrig.Request(1, "resources/read", `{"uri":"`+uri+`"}`)), `{"contents":[]}`)
	}
	answer(c.Call("slow", "{}"), `{"content":[]}`)
	late := c.Call("slow", "{}")
	s.Wait(2 * time.Second)
	answer(late, `{"content":[]}`)
	answer(atMail(c).Call("post", `{"text":"Dear `+name+`"}`), `{"content":[]}`)
	answer(atMail(c).Call("post", `{"`+email+`":"Dear `+name+`"}`), `{"content":[]}`)
	answer(atMail(c).Call("greet", `{"text":"Dear `+name+`!"}`), rig.TextResult("Greeted Kim Larsen"))
}

// findings returns the replicas' summaries, with no word of their mode.
func findings(s *memrig.Scene) string {
	var lines []string
	for _, replica := range s.Replicas {
		summary := memrig.Do(replica, admin.Summarize, admin.Period{})
		for _, r := range summary.Rows {
			lines = append(lines, fmt.Sprintf("%d %s %s/%s %s %s %q", r.Count, r.Reason, r.Server, r.Tool, r.User, r.Config, r.Setting))
		}
		for _, r := range summary.Hidden {
			lines = append(lines, fmt.Sprintf("hidden %s %s %s %s %s all=%v", r.Method, r.Names, r.User, r.Config, r.Setting, r.All))
		}
		for _, r := range summary.Data {
			lines = append(lines, fmt.Sprintf("data %s %s/%s %s sealed=%d sent=%d", r.Method, r.Server, r.Tool, r.Class, r.Sealed+r.WouldSeal, r.Sent))
		}
		lacks(s.T, fmt.Sprint(replica.Records(audit.Filter{})), personalValues...)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestSameTrafficGivesTheSameFindingsInBothModes(t *testing.T) {
	t.Parallel()
	const want = `1 invalid_arguments crm/page ann  ""
1 invalid_arguments crm/page ann  "validation.arguments: repair"
1 not_allowed crm/purge ann toolpin.yaml:8 "deny"
1 rule_denied crm/refund ann toolpin.yaml:12 "rules"
1 timeout crm/slow ann  "execution.timeoutSeconds"
1 token_invalid crm/credit ann toolpin.yaml:11 "dataClasses: [email, ssn] and dataFields"
1 token_invalid crm/credit ann toolpin.yaml:11 "dataFields"
1 token_invalid crm/letter ann  ""
1 token_invalid crm/send ann  "dataClasses: [email]"
1 token_invalid mail/post ann  ""
1 token_invalid mail/post ann  "dataClasses: [name]"
2 token_invalid crm/ ann  ""
data resources/list crm/ email sealed=4 sent=0
data tools/call crm/credit email sealed=0 sent=1
data tools/call crm/credit ssn sealed=1 sent=2
data tools/call crm/get email sealed=1 sent=0
data tools/call crm/get name sealed=1 sent=0
data tools/call crm/get ssn sealed=1 sent=0
data tools/call crm/purge email sealed=0 sent=1
data tools/call crm/send email sealed=0 sent=1
data tools/call mail/greet name sealed=1 sent=1
data tools/call mail/post email sealed=0 sent=1
data tools/call mail/post name sealed=0 sent=2
hidden resources/list [*] ann toolpin.yaml:8 deny all=false
hidden tools/list [credit get page refund send slow] guest toolpin.yaml:9 deny all=true
hidden tools/list [purge] ann toolpin.yaml:8 deny all=false
hidden tools/list [purge] guest toolpin.yaml:8 deny all=false`
	for _, mode := range []string{"enforce", "observe"} {
		for replicas := 1; replicas <= 2; replicas++ {
			foretelling(t, replicas, mode, mode, func(s *memrig.Scene) {
				playDay(s)
				if got := findings(s); got != want {
					t.Errorf("%s on %d replicas finds\n%s", mode, replicas, got)
				}
				equal(t, "the records of repeated lists", len(s.Replica.Records(audit.Filter{Event: audit.Withheld, Reason: "not_allowed"})), 4)
				lacks(t, string(s.Export()), personalValues...)
			})
		}
	}
}

func TestForetellingChangesNoTraffic(t *testing.T) {
	t.Parallel()
	foretelling(t, 1, "observe", "enforce", func(s *memrig.Scene) {
		name, email, _ := readCustomer(s.Client)
		equal(t, "the name", name, "Kim Larsen")
		arguments := `{"to":"` + email + `"}`
		s.Call("send", arguments).Allowed(arguments)
		atMail(s.Client).Call("post", arguments).Allowed(arguments)
		// Another tenant was never given the value, and explain takes its arguments as they are.
		memrig.Client{Replica: s.Replica}.With("x-user", "ann", "x-tenant", "other").Call("send", arguments).Allowed()
		supposed := guard.Supposition{Server: "crm", Tool: "send", Arguments: []byte(arguments)}
		supposed.Caller.User, supposed.Caller.Tenant = "ann", "acme"
		explained, err := s.Replica.Guard.Explain(t.Context(), &supposed)
		rig.Must(t, err)
		equal(t, "the explanation", explained.Decision, "allow")

		var foretold []string
		for _, r := range s.Replica.Records(audit.Filter{Reason: "token_invalid"}) {
			foretold = append(foretold, fmt.Sprint(r.Tenant, " ", r.Tool, " ", r.Verdict, " ", r.Setting))
		}
		equal(t, "the foretold denials", strings.Join(foretold, "; "), "acme send would_deny dataClasses: [email]; acme post would_deny dataClasses: [email]")
		equal(t, "what would be sealed", memrig.Do(s.Replica, admin.Summarize, admin.Period{}).Data[0].WouldSeal, 1)
	})
}

// denials returns a replica's rows of denials, and what its tools were sent.
func denials(r *memrig.Replica) string {
	var lines []string
	summary := memrig.Do(r, admin.Summarize, admin.Period{})
	for _, row := range summary.Rows {
		lines = append(lines, fmt.Sprintf("%d %s %s %s/%s %q", row.Count, row.Verdict, row.Reason, row.Server, row.Tool, row.Setting))
	}
	for _, row := range summary.Data {
		if row.Sent > 0 {
			lines = append(lines, fmt.Sprintf("%s sent %s %d", row.Tool, row.Class, row.Sent))
		}
	}
	return strings.Join(lines, "; ")
}

func TestEnforcedCallIsForetoldFromAnotherReplicaAfterItsDecision(t *testing.T) {
	t.Parallel()
	foretelling(t, 2, "observe", "enforce", func(s *memrig.Scene) {
		other := s.Replicas[1]
		name, email, _ := readCustomer(s.Client)
		atMail(s.Via(other)).Call("post", `{"to":"`+email+`"}`).Allowed(email)
		atMail(s.Via(other)).Call("greet", `{"to":"`+name+`"}`).Allowed(name)
		equal(t, "the findings", denials(other), `1 would_deny token_invalid mail/post "dataClasses: [email]"; greet sent name 1; post sent email 1`)
		// The decision was made without the store, which alone knew of the value.
		records := other.Records(audit.Filter{Event: audit.Decision, Tool: "post"})
		equal(t, "the records", fmt.Sprintf("%s %v, %s %v", records[0].Verdict, records[0].Sent, records[1].Verdict, records[1].Sent), "allow map[], would_deny map[email:1]")
	})
}

func TestTokensThatReachAnObservedServerAreReported(t *testing.T) {
	t.Parallel()
	foretelling(t, 1, "enforce", "observe", func(s *memrig.Scene) {
		name, _, _ := readCustomer(s.Client)
		atMail(s.Client).Call("greet", `{"to":"`+name+`"}`).Allowed("enc_")
		equal(t, "the findings", denials(s.Replica), `1 would_deny token_invalid mail/greet "mode: enforce"; greet sent name 1`)
	})
	check := func(crm, mail string) string {
		return rig.Command(t, nil, "check", "--config", rig.WriteFile(t, t.TempDir(), "toolpin.yaml", fmt.Sprintf(foretoldConfig, crm, mail))).Stdout
	}
	contains(t, check("enforce", "observe"), "warning: mail would get tokens in place of values: crm seals the class name", "toolpin.yaml:17")
	equal(t, "the other order", check("observe", "enforce"), "ok: 2 servers\n")
}

func TestTimeoutIsAnsweredOnceAnObservedServerIsEnforced(t *testing.T) {
	t.Parallel()
	const contract = "tools: {slow: {permissionClass: read-only, execution: {timeoutSeconds: 1}}}"
	server := rig.NewServer(t, rig.Tools("slow")...)
	server.Handle("slow", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteEvent(w, `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"working"}}`)
		<-r.HTTP.Context().Done()
	})
	p := rig.Run(t, server.URL, rig.Options{Config: rig.Config("mode: observe", contract)})
	p.List()
	p.Reconfigure(rig.Config("", contract))
	contains(t, p.Call("slow", "{}").Body, "working", "Denied by toolpin (timeout)")
}

func TestEmptyListIsFoundAcrossItsPages(t *testing.T) {
	t.Parallel()
	memrig.Play(t, 1, `deny: [{users: [guest]}, {users: [bob], tools: [b]}]`, rig.Tools("a", "b"), func(s *memrig.Scene) {
		list := func() (users string) {
			for _, user := range []string{"ann", "bob", "guest"} {
				s.As(user).Post(memrig.Request(1, "tools/list", "{}")).Returns(`{"tools":[` + rig.Tools("a")[0] + `],"nextCursor":"2"}`)
				s.As(user).Post(memrig.Request(1, "tools/list", `{"cursor":"2"}`)).Returns(`{"tools":[` + rig.Tools("b")[0] + `]}`)
			}
			for _, r := range s.Replica.Records(audit.Filter{Event: audit.EmptyList}) {
				users += r.User + " "
			}
			return users
		}
		equal(t, "who has no tool", list(), "guest ")
		equal(t, "the records after a repeat", list(), "guest ")
		time.Sleep(time.Hour)
		equal(t, "the records an hour later", list(), "guest guest ")
		equal(t, "the records that name b", len(s.Replica.Records(audit.Filter{Event: audit.Withheld, Tool: "b", Caller: "bob"})), 2)
	})
}

func TestDenialIsExplainedInSpansMetricsAndTheLog(t *testing.T) {
	t.Parallel()
	receiver, server := receiveSpans(t, "grpc"), rig.NewServer(t, rig.Tools("a", "b")...)
	config := rig.Config("identity: {headers: {user: x-user, agent: x-agent, tenant: x-tenant}}", "deny: [{agents: [stranger]}]\nrules: [{require: args.total < 9}]")
	p := rig.Run(t, server.URL, rig.Options{Config: config, Env: receiver.env("grpc")})
	as := func(agent string) rig.Client {
		return p.With("x-user", "ann-private", "x-agent", agent, "x-tenant", "acme")
	}
	as("bot").With("traceparent", traceParent(1)).List()
	as("stranger").With("traceparent", traceParent(2)).List()
	tracedCall(as("bot"), 3, "a", "{}")
	as("bot").With("traceparent", traceParent(4)).Request("prompts/get", `{"name":"none"}`)
	as("bot").Send("POST", "/oauth/revoke?key=s3cr3t", "token=s3cr3t")
	contains(t, metricLines(p, "empty_lists"), `toolpin_empty_lists_total{decision="deny",server="crm"} 1`)
	contains(t, p.Do("audit", "tail", "--event", "empty_list"), "agent=stranger", "setting=deny")
	contains(t, p.Do("audit", "tail", "--reason", "malformed_request"), "path=/oauth/revoke ", "setting=passthrough")
	misspell := func() {
		for _, command := range [][]string{{"summary"}, {"tail"}, {"tail", "--follow"}} {
			r := p.Try(append([]string{"audit"}, append(command, "--server", "cmr")...)...)
			equal(t, fmt.Sprint("the status of ", command), r.Status, 1)
			contains(t, r.Stderr, `did you mean "crm"?`)
		}
		contains(t, p.Do("audit", "summary", "--server", "crm"), "a,b (no tool is left)")
		contains(t, p.Do("audit", "summary", "--server", "crm", "--since", "2999-01-01"), "No decision is on record")
	}
	misspell()
	p.Stop()
	misspell()

	equal(t, "the calls that the server got", len(server.Calls()), 0)
	receiver.has(t, 1, "toolpin.list.shown=2", "toolpin.list.empty=false")
	receiver.has(t, 2, "toolpin.list.hidden=2", "toolpin.list.empty=true", "toolpin.agent=stranger", "toolpin.reason=not_allowed")
	receiver.has(t, 3, "toolpin.agent=bot", "toolpin.tenant=acme", "error.type=tool_error", "toolpin.reason=rule_denied")
	contains(t, receiver.in(3)[0], "could not be evaluated: args.total is missing\ntoolpin.config=", "toolpin.yaml:6\n")
	receiver.has(t, 4, "rpc.status_code=-32602", "status=STATUS_CODE_UNSET", "toolpin.reason=tool_unlisted")
	lacks(t, receiver.text(), "ann-private", "s3cr3t")
	lacks(t, p.Traces(), "s3cr3t")
}
