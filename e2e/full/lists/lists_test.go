//go:build full

// Package lists checks that what one server lists costs no other server a call, a list or an approval.
package lists

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A street is a gateway with the servers "loud" and "quiet". A bystander calls quiet until the test ends.
type street struct {
	*rig.Gateway
	// lists holds, by server, a function that returns the entries of its next list.
	lists sync.Map
}

func newStreet(t *testing.T, others ...string) *street {
	var scenes []rig.Scene
	for _, name := range append(others, "loud", "quiet") {
		scenes = append(scenes, rig.Scene{Name: name})
	}
	s := &street{Gateway: rig.NewGateway(t, "", scenes...)}
	s.Enter(t, rig.Scene{Name: "loud"})
	s.Upstream.Handle("tools/list", func(w http.ResponseWriter, r *rig.Seen) {
		next, _ := s.lists.Load(strings.TrimPrefix(r.HTTP.URL.Path, "/"))
		rig.WriteJSON(w, r.Result(`{"tools":[`+next.(func() string)()+`]}`))
	})
	s.list("quiet", rig.Tools("ping")...)
	bystander := s.at("quiet")
	repeat(t, func() {
		if reply := bystander.Call("ping", "{}"); reply.Text() != "ok" {
			t.Errorf("the bystander got %s", reply)
		}
		time.Sleep(10 * time.Millisecond)
	})
	return s
}

// repeat runs step until the test ends or fails.
func repeat(t *testing.T, step func()) {
	var running sync.WaitGroup
	running.Go(func() {
		for t.Context().Err() == nil && !t.Failed() {
			step()
		}
	})
	t.Cleanup(running.Wait)
}

func (s *street) at(server string) rig.Client {
	c := s.Client
	c.URL = strings.TrimSuffix(c.URL, "loud") + server
	return c
}

// list has a server list these entries, and returns the names that a client gets.
func (s *street) list(server string, entries ...string) []string {
	s.T.Helper()
	s.lists.Store(server, func() string { return strings.Join(entries, ",") })
	return s.at(server).List()
}

func (s *street) wantListed(server string, entries []string, want ...string) {
	s.T.Helper()
	if got := s.list(server, entries...); !slices.Equal(got, want) {
		s.T.Fatalf("%s lists %.20q, want %q", server, got, want)
	}
}

// denies requires that a call is denied, and that its server has seen none of that tool.
func (s *street) denies(server, tool, reason string) {
	s.T.Helper()
	reply := s.at(server).Call(tool, "{}")
	ran := slices.ContainsFunc(s.Upstream.Calls(), func(r *rig.Seen) bool { return r.HTTP.URL.Path == "/"+server && r.Params.Name == tool })
	if reply.Reason() != reason || ran {
		s.T.Fatalf("want the denial %s, got %s; the server saw the call: %v", reason, reply, ran)
	}
}

func (s *street) decideAll(verb, server string) {
	s.T.Helper()
	s.Do("pins", verb, server, "--all", "--digest", string(rig.JSON[admin.ServerReview](s.Toolpin, "pins", "diff", server).Digest))
}

// peak returns the most memory that toolpin has had, in MiB.
func peak(p *rig.Toolpin) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	if err != nil {
		p.T.Skip("there is no /proc to read memory from")
	}
	kB, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	return kB >> 10
}

// wantSmallMultiple allows for the garbage of earlier messages, which is collected late.
func wantSmallMultiple(t *testing.T, grown, message int) {
	t.Helper()
	t.Logf("toolpin grew by %d MiB", grown)
	if grown > 45*message {
		t.Errorf("that is too much for messages of %d MiB", message)
	}
}

func TestManyTinyEntriesTakeASmallMultipleOfTheMessage(t *testing.T) {
	const mebibytes = 8
	for name, entry := range map[string]string{"numbers": "0", "objects": "{}", "one name": `{"name":"a"}`} {
		t.Run(name, func(t *testing.T) {
			s, entries := newStreet(t), strings.Repeat(entry+",", mebibytes<<20/(len(entry)+1))+entry
			s.list("loud", rig.Tools("read")...)
			before := peak(s.Toolpin)
			s.Answer("read", `{"content":[],"tools":[`+entries+`]}`)
			if reply := s.Call("read", "{}"); !strings.Contains(reply.Body, `"tools":[]`) {
				t.Errorf("the result is %s", reply)
			}
			s.wantListed("loud", []string{entries, rig.Tools("read")[0]}, "read")
			data := `{"content":[],"structuredContent":{"tools":[` + entries + `]}}`
			s.Answer("read", data)
			if reply := s.Call("read", "{}"); !strings.Contains(reply.Body, data) {
				t.Errorf("the data became %s", reply)
			}
			wantSmallMultiple(t, peak(s.Toolpin)-before, mebibytes)
		})
	}
}

func TestSyncOfManyTinyEntriesTakesASmallMultipleOfTheMessage(t *testing.T) {
	const mebibytes = 8
	zeros, server := strings.Repeat("0,", mebibytes<<19)+"0", rig.NewServer(t, rig.Tools("read")...)
	server.Handle("initialize", func(w http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(w, r.Result(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`))
	})
	p := rig.Run(t, server.URL, rig.Options{Config: rig.Config("", "sync: {url: '"+server.URL+"', pollOnly: true}")})
	p.Do("pins", "sync")
	before := peak(p)
	for _, entries := range []string{zeros, `{"name":"a","inputSchema":{"enum":[` + zeros + `]}}`} {
		server.SetTools(entries)
		p.Do("pins", "sync")
	}
	wantSmallMultiple(t, peak(p)-before, mebibytes)
	server.Allows(p.Client, "read", "{}")
}

func TestLargeListsLeaveOtherServersTheirListsAndApprovals(t *testing.T) {
	newcomers := []string{"new1", "new2", "new3", "new4", "new5", "new6"}
	s, padding := newStreet(t, newcomers...), strings.Repeat("Does its job. ", 140)
	var lists, answered atomic.Int64
	s.lists.Store("loud", func() string {
		tools, n := make([]string, 9000), lists.Add(1)
		for i := range tools {
			tools[i] = fmt.Sprintf(`{"name":"t%d","description":"%s%d"}`, i, padding, n)
		}
		return strings.Join(tools, ",")
	})
	for range 4 {
		loud := s.at("loud")
		repeat(t, func() {
			loud.Request("tools/list", "{}")
			answered.Add(1)
		})
	}
	for i, server := range newcomers {
		rig.Eventually(t, "a large list is answered", func() bool { return answered.Load() > int64(i) })
		s.wantListed(server, rig.Tools("read"), "read")
		changed := []string{rig.Tool("read", "Reads more.")}
		s.wantListed(server, changed)
		s.denies(server, "read", "tool_drifted")
		s.decideAll("approve", server)
		s.wantListed(server, changed, "read")
	}
}

func TestRealToolIsReviewableAfterAFloodOfNames(t *testing.T) {
	s := newStreet(t)
	s.list("loud", rig.Tools("read")...)
	flood := func(prefix string) {
		names := make([]string, 10_000)
		for i := range names {
			names[i] = fmt.Sprint(prefix, i)
		}
		rig.Eventually(t, "the flood is pinned", func() bool {
			s.wantListed("loud", rig.Tools(names...))
			return s.Pin(prefix+"9000").Name != ""
		})
	}
	review := func(name string) {
		t.Helper()
		rig.Eventually(t, name+" is pinned", func() bool {
			s.wantListed("loud", rig.Tools("read", name), "read")
			return s.Pin(name).Name != ""
		})
		s.denies("loud", name, "tool_pending")
		s.Decide("approve", name)
		if reply := s.Call(name, "{}"); reply.Text() != "ok" {
			t.Fatalf("%s got %s", name, reply)
		}
	}
	flood("junk")
	review("send")
	s.decideAll("reject", "loud")
	flood("more")
	review("archive")
	s.denies("loud", "junk9000", "tool_rejected")
}
