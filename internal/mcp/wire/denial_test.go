package wire

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"toolpin/internal/decision"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestDeniedCallIsAResultForTheSDK(t *testing.T) {
	d := decision.Deny(decision.RateLimited, "Wait for %s.", "\"x\"\n\xff").With("retryAfterMs", 250).With("reason", "other").Because("operators only")
	reply := DenialOf(d).Reply(`"\u0061"`, true, "d1")
	if parsed(t, reply).Get("id").Raw() != `"\u0061"` || strings.Contains(reply, "operators") || DenialOf(d).Status != 0 {
		t.Fatal(reply)
	}
	message, err := jsonrpc.DecodeMessage([]byte(reply))
	if err != nil {
		t.Fatal(err)
	}
	var result sdk.CallToolResult
	if err := json.Unmarshal(message.(*jsonrpc.Response).Result, &result); err != nil {
		t.Fatal(err)
	}
	data, _ := json.Marshal(result.Meta["toolpin/denial"])
	if !result.IsError || result.StructuredContent != nil || len(result.Content) != 1 ||
		result.Content[0].(*sdk.TextContent).Text != "Denied by toolpin (rate_limited): Wait for \"x\"\n\uFFFD." ||
		string(data) != `{"decisionId":"d1","reason":"rate_limited","retryAfterMs":250}` {
		t.Error(reply)
	}
}

func TestOtherDenialsAreErrors(t *testing.T) {
	for _, c := range []struct {
		denial   *decision.Denial
		id       string
		toolCall bool
		status   int
		want     string
	}{
		{decision.Deny(decision.NotAllowed, "No."), "9007199254740993", false, 0,
			`{"jsonrpc":"2.0","id":9007199254740993,"error":{"code":-31000,"message":"Denied by toolpin (not_allowed): No.","data":{"decisionId":"d1","reason":"not_allowed"}}}`},
		{decision.BadRequest("100% bad"), "", false, 0, `"id":null,"error":{"code":-31000,"message":"Denied by toolpin (malformed_request): The request is malformed: 100% bad."`},
		{mismatch("mcp-name", "is missing"), "1", true, 400, `"id":1,"error":{"code":-32020,`},
		{decision.Exceeds("The request", "limits.requestBytes", "8 MiB"), "1", false, 0, `limit of 8 MiB (limits.requestBytes)`},
		{decision.BadResponse("bad"), "1", false, 0, `"reason":"malformed_response"`},
		{decision.Unavailable(errors.New("secret address")), "1", false, 0, `"reason":"store_unavailable"`},
	} {
		reply := parsed(t, DenialOf(c.denial).Reply(c.id, c.toolCall, "d1")).Raw()
		if !strings.Contains(reply, c.want) || strings.Contains(reply, "secret") || DenialOf(c.denial).Status != c.status {
			t.Errorf("status %d: %s", DenialOf(c.denial).Status, reply)
		}
	}
}
