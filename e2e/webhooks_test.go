package e2e

import (
	"fmt"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

const payNeedsApproval = "tools: {pay: {permissionClass: irreversible-write, policy: {requiredApprovals: [finance]}}}"

// hooked returns neighbours that send to a receiver in each format.
func hooked(t *testing.T) (n rig.Neighbours, program, people *rig.Receiver) {
	program, people = rig.NewReceiver(t), rig.NewReceiver(t)
	top := fmt.Sprintf("identity: {headers: {user: x-user}}\nlimits: {openApprovals: 200}\nwebhooks: [{url: %q, secretFile: %q}, {url: %q, format: slack}]",
		program.URL, rig.WriteFile(t, t.TempDir(), "secret", rig.WebhookSecret), people.URL)
	return rig.NewNeighbours(t, top, payNeedsApproval, payNeedsApproval), program, people
}

func TestOneServersDriftKeepsNoOtherOutOfWebhooks(t *testing.T) {
	t.Parallel()
	n, program, people := hooked(t)
	list := n.Churn()
	// While the first message waits, the queue fills.
	program.SetDown(true)
	people.SetDown(true)
	list(true)
	program.Refused("noisy")
	people.Refused("noisy")
	n.Undisturbed(func() {
		for range 12 {
			list(true)
		}
		n.Quiet.List()
		list(true)
	})
	program.SetDown(false)
	people.SetDown(false)
	n.Stop()
	contains(t, program.Took(`"server":"quiet"`).Body, `"type":"drift"`, `"name":"send"`)
	contains(t, people.Took("Server: quiet").Body, "Name: send", "Server: noisy")
	var counted int
	for _, try := range program.Tries(`"type":"drift"`) {
		var count int
		if _, err := fmt.Sscanf(try.Body[strings.Index(try.Body, `"count":`):], `"count":%d`, &count); err == nil && try.Taken {
			counted += count
		}
	}
	equal(t, "the events counted", counted, 14*len(rig.ManyTools)+1)
}

func TestOneCallersRequestsKeepNoOtherOutOfWebhooks(t *testing.T) {
	t.Parallel()
	n, program, people := hooked(t)
	people.SetDown(true)
	n.Noisy.Call("pay", "{}")
	people.Refused("noisy")
	n.Undisturbed(func() {
		for i := range 30 {
			n.Noisy.With("x-user", "mallory").Call("pay", fmt.Sprintf(`{"n":%d}`, i))
			n.Noisy.With("Authorization", "Bearer busy").Call("pay", fmt.Sprintf(`{"n":%d}`, i))
		}
	})
	var ids []string
	for _, c := range []rig.Client{n.Noisy.With("x-user", "ann"), n.Noisy.With("Authorization", "Bearer calm"), n.Quiet} {
		ids = append(ids, approvalID(c.Call("pay", "{}")))
	}
	people.SetDown(false)
	n.Stop()
	for _, id := range ids {
		program.Took(id)
		people.Took(id)
	}
}

func TestWebhooksSurviveKillsWhileTheReceiverIsDown(t *testing.T) {
	t.Parallel()
	n, program, people := hooked(t)
	program.SetDown(true)
	people.SetDown(true)
	n.Churn()
	var request string
	n.Undisturbed(func() { request = approvalID(n.Noisy.Call("pay", "{}")) })
	n.Quiet.List()
	// The first kill finds events, and the second messages that have been tried.
	n.Kill()
	n.Restart()
	news := []string{request, "send"}
	for _, text := range news {
		program.Refused(text)
		people.Refused(text)
	}
	n.Kill()
	lacks(t, n.Traces(), "s3cr3t")
	n.Restart()
	n.Stop()
	program.SetDown(false)
	people.SetDown(false)
	n.Restart()
	for _, text := range news {
		program.Took(text)
		people.Took(text)
	}
	n.Stop()
	tries := len(program.Tries(""))
	n.Restart()
	n.Stop()
	equal(t, "the tries after all is delivered", len(program.Tries("")), tries)
}
