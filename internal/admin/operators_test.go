package admin_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/internal/admin"
	"toolpin/internal/calls"
	"toolpin/internal/operator"
	"toolpin/internal/service"
	"toolpin/internal/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A desk has the operator dana, and a request "r" that needs her role.
type desk struct {
	api         *admin.API
	local, dana *admin.Client
}

func atDesk(t *testing.T, use func(desk)) {
	cfg := must(config.Parse("test", []byte("{version: 1, servers: {crm: {}}}")))
	must(0, service.Scratch(t.Context(), cfg, func(g *service.Core) error {
		api := &admin.API{Parts: g.Admin(), Token: "local"}
		server := httptest.NewServer(api.Handler())
		defer server.Close()
		local := &admin.Client{URL: server.URL, Token: "local"}
		dana := must(admin.AddOperator.Call(t.Context(), local, admin.OperatorOrder{Operator: operator.Operator{Name: "dana", Roles: []string{"finance"}}}))
		request := calls.Approval{ID: "r", State: calls.Pending, Roles: []string{"finance"}, Created: time.Now(), Expires: time.Now().Add(time.Hour), Lasts: time.Hour, Epoch: g.Store.Epoch()}
		must(0, g.Store.Commit(t.Context(), store.Tx{Writes: []store.Write{{Key: "approval/r", Value: must(json.Marshal(request))}}}))
		use(desk{api, local, &admin.Client{URL: server.URL, Token: dana.Token}})
		return nil
	}))
}

func (d desk) expectPending(t *testing.T) {
	t.Helper()
	if got := must(admin.ListApprovals.Call(t.Context(), d.local, admin.ApprovalFilter{}))[0].State; got != calls.Pending {
		t.Errorf("the request is %s", got)
	}
}

type unwritable struct{ store.Store }

func (unwritable) Commit(context.Context, store.Tx) error { return errors.New("down") }

func TestFailedRemovalOfAnOperatorCanBeRepeated(t *testing.T) {
	atDesk(t, func(d desk) {
		must(admin.ApproveCall.Call(t.Context(), d.dana, admin.Target{ID: "r"}))
		ledger := d.api.Calls
		d.api.Calls = calls.NewLedger(unwritable{d.api.Store}, false)
		if _, err := admin.RemoveOperator.Call(t.Context(), d.local, admin.Target{ID: "dana"}); err == nil {
			t.Error("the failure is not reported")
		}
		d.api.Calls = ledger
		if _, err := admin.RemoveOperator.Call(t.Context(), d.local, admin.Target{ID: "dana"}); err != nil {
			t.Error(err)
		}
		d.expectPending(t)
	})
}

func TestOperatorRemovedOnAnotherReplicaCannotApprove(t *testing.T) {
	atDesk(t, func(d desk) {
		// This table is told of no change, like a replica's between two polls.
		current := d.api.Operators
		d.api.Operators = must(operator.OpenDirectory(t.Context(), d.api.Store))
		must(0, current.Remove(t.Context(), "dana"))
		if _, err := admin.ApproveCall.Call(t.Context(), d.dana, admin.Target{ID: "r"}); err == nil {
			t.Error("the vote counts")
		}
		d.expectPending(t)
	})
}

// interrupted lets something happen just before its first commit.
type interrupted struct {
	store.Store
	before func()
}

func (s *interrupted) Commit(ctx context.Context, tx store.Tx) error {
	if before := s.before; before != nil {
		s.before = nil
		before()
	}
	return s.Store.Commit(ctx, tx)
}

func TestVoteThatItsOperatorsRemovalOvertakesDoesNotCount(t *testing.T) {
	atDesk(t, func(d desk) {
		d.api.Calls = calls.NewLedger(&interrupted{d.api.Store, func() { must(admin.RemoveOperator.Call(t.Context(), d.local, admin.Target{ID: "dana"})) }}, false)
		if _, err := admin.ApproveCall.Call(t.Context(), d.dana, admin.Target{ID: "r"}); err == nil {
			t.Error("the vote is acknowledged")
		}
		d.expectPending(t)
	})
}

func TestNoOperatorPassesForToolpinItself(t *testing.T) {
	for _, name := range []string{"local", "baseline", "pins.accept"} {
		if (&operator.Operator{Name: name}).Check() == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestBudgetsStayInTheStore(t *testing.T) {
	atDesk(t, func(d desk) {
		ctx, payer := t.Context(), calls.Payer{Caller: "hash"}
		request := must(d.api.Calls.Approvals(ctx, d.api.Store.Epoch()))[0]
		request.Charge = calls.Charge{Payer: payer, Bytes: 2000}
		record := calls.Record{ID: "c", State: calls.Unknown, Idempotency: &calls.Idempotency{Key: "once/c", Payer: payer}}
		must(0, d.api.Store.Commit(ctx, store.Tx{Writes: []store.Write{
			{Key: "approval/r", Value: must(json.Marshal(request))}, {Key: "run/c", Value: must(json.Marshal(record))},
		}}))
		shown := string(must(json.Marshal([]any{
			must(admin.ListApprovals.Call(ctx, d.local, admin.ApprovalFilter{})), must(admin.ListCalls.Call(ctx, d.local, admin.None{})),
			must(admin.ShowOverview.Call(ctx, d.local, admin.Seen{})), must(admin.ClearCall.Call(ctx, d.local, admin.Target{ID: "c"})),
		})))
		if strings.Contains(shown, `"charge"`) || strings.Contains(shown, `"payer"`) || strings.Count(shown, "once/c") != 3 {
			t.Error(shown)
		}
	})
}

func TestSessionHoldsOnAReplicaThatHasNotHeardOfItsOperator(t *testing.T) {
	atDesk(t, func(d desk) {
		lagging := must(operator.OpenDirectory(t.Context(), d.api.Store))
		added := must(admin.AddOperator.Call(t.Context(), d.local, admin.OperatorOrder{Operator: operator.Operator{Name: "nia"}}))
		pass := must(admin.SignIn.Call(t.Context(), &admin.Client{URL: d.local.URL, Token: added.Token}, admin.None{}))
		if bearer, err := (operator.Gate{Store: d.api.Store, Operators: lagging, LocalToken: "other"}).Admit(t.Context(), pass.Token); err != nil || bearer.Name != "nia" {
			t.Errorf("the session stands for %+v, with the error %v", bearer, err)
		}
	})
}
