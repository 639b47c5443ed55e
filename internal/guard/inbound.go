package guard

import (
	"cmp"

	"toolpin/internal/discovery"
	"toolpin/internal/mcp"
	"toolpin/internal/policy"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// Screen checks a request or notification from the server. It returns the text
// to send instead, or "" for the server's own, and whether to send anything.
func (v *Visit) Screen(m *mcp.Message) (rewritten string, send bool) {
	message := draft{Message: *m}
	d := v.checkInbound(&message)
	if d == nil {
		d = cmp.Or(v.cutOff, v.sealReply(&message, nil))
	}
	if d == nil {
		return message.rewritten(), true
	}
	text := v.Decline(m, d)
	return text, text != ""
}

// Decline withholds a request or notification from the server, and returns the text to send instead, if any.
func (v *Visit) Decline(m *mcp.Message, d *mcp.Denial) string {
	v.Withhold(nil, d)
	if !m.IsRequest() || !mcp.IsID(m.ID) {
		return ""
	}
	// toolpin cannot answer a server. The client does, with "method not found", and the call goes on.
	return `{"jsonrpc":"2.0","id":` + m.ID.Raw() + `,"method":"toolpin/denied","params":{}}`
}

func (v *Visit) checkInbound(message *draft) (d *mcp.Denial) {
	defer v.denyPanic(&d)
	switch {
	case v.server == nil:
		return v.unreachable
	case message.Method == mcp.TaskNotification, message.Method == "notifications/tasks/status":
		if d = v.checkInputRequests(message.Params); d == nil {
			d = v.settleTaskStatus(message, store.Hash(message.Params.Get("taskId").Text()), message.Params)
		}
		return d
	case message.Method == mcp.ProgressNotification:
		v.noteProgress(message.Params.Get("progressToken"))
		return nil
	case discovery.IsListChanged(message.Method):
		v.guard.Syncer.Poke(v.name)
		return nil
	default:
		return v.permitRequest(&message.Message)
	}
}

// checkInputRequests checks the requests that, from 2026-07-28 on, a server puts inside a result.
func (v *Visit) checkInputRequests(holder strictjson.Value) *mcp.Denial {
	for _, request := range holder.Get("inputRequests").Members() {
		m, cause := mcp.Read(request)
		if cause != "" {
			return mcp.Garbled(cause)
		}
		if d := v.permitRequest(&m); d != nil {
			return d
		}
	}
	return nil
}

func (v *Visit) permitRequest(m *mcp.Message) *mcp.Denial {
	permit := func(name string) *mcp.Denial {
		_, d := v.permit(policy.RequestTarget, name)
		return cmp.Or(v.unidentified, d)
	}
	switch m.Method {
	case mcp.CreateMessage:
		// These definitions would reach the model without a pin.
		if tools := m.Params.Get("tools"); tools.IsSet() && (tools.Kind() != strictjson.Array || tools.Len() > 0) {
			return permit(policy.SamplingTools)
		}
		return permit(policy.Sampling)
	case mcp.Elicit:
		return permit(policy.Elicitation)
	case mcp.RootsList:
		return permit(policy.Roots)
	}
	if !m.IsRequest() || mcp.IsServersRequest(m.Method) {
		return nil
	}
	_, d := v.permit(policy.MethodTarget, m.Method)
	return d
}
