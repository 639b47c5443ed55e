//go:build full

package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/rig"
)

func hookedPair(t *testing.T) (f *fleet, hooks *rig.Receiver, a, b *rig.Toolpin) {
	f, hooks = newFleet(t, "tools: {pay: "+needsApproval+"}", "read", "send", "pay"), rig.NewReceiver(t)
	f.files["secret"], f.top = rig.WebhookSecret, fmt.Sprintf("webhooks: [{url: %q, secretFile: secret}]", hooks.URL)
	a, b = f.pair()
	return f, hooks, a, b
}

func (f *fleet) keptWebhooks() (kept string) {
	entries, err := f.valkey().Do("HGETALL", "toolpin:data").AsStrMap()
	rig.Must(f, err)
	for key, value := range entries {
		if strings.HasPrefix(key, "ewebhook") {
			kept += key + value
		}
	}
	return kept
}

func TestAnotherReplicaDeliversWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	f, hooks, a, b := hookedPair(t)
	f.add()
	hooks.SetDown(true)
	tried := approvalID(a.Call("pay", `{"n":1}`))
	hooks.Refused(tried)
	f.serve("read", "send!", "pay")
	a.List()
	fresh := approvalID(a.Call("pay", `{"n":2}`))
	a.Kill()
	contains(t, f.keptWebhooks(), tried, fresh, `"send"`)
	equal(t, "the store has the URL", strings.Contains(f.keptWebhooks(), "s3cr3t"), false)
	hooks.SetDown(false)
	f.server.Allows(b.Client, "read", "{}")
	for _, text := range []string{tried, fresh, `"send"`} {
		hooks.Took(text)
	}
	rig.Eventually(t, "nothing is kept", func() bool { return f.keptWebhooks() == "" })
	equal(t, "the deliveries of the fresh request", len(hooks.Tries(fresh)), 1)
}

func TestLivingReplicaKeepsItsWebhooks(t *testing.T) {
	t.Parallel()
	_, hooks, a, b := hookedPair(t)
	hooks.SetDown(true)
	request := approvalID(a.Call("pay", "{}"))
	time.Sleep(15 * time.Second) // A lease that nobody renewed would lapse.
	equal(t, "the other replica has tried", strings.Contains(b.Stderr.String(), "webhook"), false)
	a.Stop()
	hooks.SetDown(false)
	hooks.Took(request)
}

func TestDriftIsAnnouncedAndKeptWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	f, hooks, a, _ := hookedPair(t)
	f.db.Kill()
	f.awaitStore(false)
	f.serve("read", "send!", "pay")
	a.List()
	hooks.Took(`"send"`)
	f.server.Allows(a.Client, "read", "{}")

	hooks.SetDown(true)
	f.serve("read", "send!", "pay!")
	a.List()
	a.Kill()
	f.db.Restart()
	hooks.SetDown(false)
	a.Start()
	hooks.Took(`"pay"`)
	hooks.Took(`"send"`)
	rig.Eventually(t, "nothing is kept", func() bool { return f.keptWebhooks() == "" })
}
