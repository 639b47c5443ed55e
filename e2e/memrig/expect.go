package memrig

import (
	"strings"
	"testing"
	"testing/synctest"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

// Scene is a fleet whose server has listed its tools once, and a client at its first replica.
type Scene struct {
	*Fleet
	// Client is the user ann, of the tenant acme.
	Client
}

// Config is [rig.Config], with callers named by the headers x-user and x-tenant.
func Config(top, server string) string {
	return rig.Config("identity: {headers: {user: x-user, tenant: x-tenant}}\n"+top, server)
}

// Play runs a test with a fake clock. server is the server's section of the [Config].
func Play(t *testing.T, replicas int, server string, tools []string, test func(*Scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := Start(t, replicas, Config("", server))
		s := &Scene{Fleet: f}
		s.Client = s.As("ann")
		s.List(tools...)
		test(s)
	})
}

// As returns another user of the tenant acme.
func (s *Scene) As(user string) Client {
	return Client{Replica: s.Replicas[0]}.With("x-user", user, "x-tenant", "acme")
}

// Outcomes requires these outcomes of tool calls in the audit logs, one replica after another.
func (s *Scene) Outcomes(want ...string) {
	s.T.Helper()
	var got []string
	for _, r := range s.Replicas {
		for _, record := range r.Records(audit.Filter{Event: audit.Outcome}) {
			got = append(got, record.Outcome)
		}
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		s.T.Errorf("the outcomes are %q, want %q", got, want)
	}
}

// List has the server answer a request for its tools with these.
func (c Client) List(tools ...string) *Exchange {
	c.Replica.fleet.T.Helper()
	return c.Post(Request(1, "tools/list", "{}")).Answer(Result(1, `{"tools":[`+strings.Join(tools, ",")+`]}`))
}

// Call calls a tool, under the id 1.
func (c Client) Call(tool, arguments string) *Exchange { return c.Post(Call(1, tool, arguments)) }

// Returns has the server answer the request with the id 1. result is JSON text.
func (x *Exchange) Returns(result string) *Exchange {
	x.t().Helper()
	return x.Answer(Result(1, result))
}

// Allowed requires that the server got the request, with these parts in it.
func (x *Exchange) Allowed(parts ...string) *Exchange {
	x.t().Helper()
	if !x.Forwarded {
		x.t().Fatalf("want the request forwarded, got %s", x.Reply)
	}
	x.find("the request", x.Sent, parts, true)
	return x
}

// Denied requires a denial, and that the server saw nothing.
func (x *Exchange) Denied(reason string) *Exchange {
	x.t().Helper()
	if x.Forwarded || x.Reason() != reason {
		x.t().Fatalf("want the denial %q, got %s (forwarded: %v)", reason, x.Reply, x.Forwarded)
	}
	return x
}

// Withheld requires that the client got a denial in place of the server's reply.
func (x *Exchange) Withheld(reason string) *Exchange {
	x.t().Helper()
	if !x.Forwarded || x.Reason() != reason {
		x.t().Errorf("want the reply withheld as %q, got %s (forwarded: %v)", reason, x.Reply, x.Forwarded)
	}
	return x
}

// Has requires that the client got these parts.
func (x *Exchange) Has(parts ...string) *Exchange {
	x.t().Helper()
	x.find("the response", x.Body, parts, true)
	return x
}

// Lacks requires that the client got none of these parts.
func (x *Exchange) Lacks(parts ...string) *Exchange {
	x.t().Helper()
	x.find("the response", x.Body, parts, false)
	return x
}

func (x *Exchange) find(what, text string, parts []string, want bool) {
	x.t().Helper()
	for _, part := range parts {
		if strings.Contains(text, part) != want {
			x.t().Errorf("%s has %q: %v, want %v\n%.2000s", what, part, !want, want, text)
		}
	}
}

func (x *Exchange) t() *testing.T { return x.replica.fleet.T }
