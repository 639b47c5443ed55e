package sse

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// openStream answers any request with its text, and keeps the stream open until ended closes.
type openStream struct {
	text  string
	ended chan struct{}
}

func (s openStream) Read([]byte) (int, error) {
	<-s.ended
	return 0, io.EOF
}

func (s openStream) RoundTrip(*http.Request) (*http.Response, error) {
	body := io.NopCloser(io.MultiReader(strings.NewReader(s.text), s))
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body}, nil
}

func encoded(t *testing.T, message jsonrpc.Message) string {
	text, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// takenBySDK returns the messages that the official client takes from a stream.
func takenBySDK(t *testing.T, text string) (messages []string) {
	synctest.Test(t, func(t *testing.T) {
		// The SDK ends an unfinished event at the end of the stream, but then closes without
		// handing over what it has queued. A blank line has the same effect without the race.
		stream := openStream{"event: endpoint\ndata: /\n\n" + text + "\n\n", make(chan struct{})}
		transport := sdk.SSEClientTransport{Endpoint: "http://127.0.0.1/", HTTPClient: &http.Client{Transport: stream}}
		connection, err := transport.Connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			synctest.Wait()
			close(stream.ended)
		}()
		for range len(text) {
			if message, err := connection.Read(t.Context()); err == nil {
				messages = append(messages, encoded(t, message))
			}
		}
		<-stream.ended
	})
	return messages
}

const notification = `{"jsonrpc":"2.0","method":"a"}`

func FuzzSDKTakesOnlyWhatWasInspected(f *testing.F) {
	for i, c := range streams {
		f.Add(strings.NewReplacer("1", notification, "2", `{"jsonrpc":"2.0",`+"\ndata:"+`"id":1,"result":{}}`).Replace(c.stream), uint8(i), uint8(3*i))
	}
	f.Fuzz(func(t *testing.T, stream string, a, b uint8) {
		const limit = 80
		events := readAll(stream, limit, min(int(a), int(b), len(stream)), min(int(max(a, b)), len(stream)))
		var inspected []string
		for _, e := range events {
			if message, err := jsonrpc.DecodeMessage(e.Data); err == nil && (e.Name == "" || e.Name == "message") {
				inspected = append(inspected, encoded(t, message))
			}
		}
		seen, released := summarize(events)
		if taken := takenBySDK(t, released); !slices.Equal(taken, inspected) {
			t.Errorf("from %q the SDK takes %q, but %q was inspected", released, taken, inspected)
		}
		if wholeSeen, wholeReleased := summarize(readAll(stream, limit)); seen != wholeSeen || released != wholeReleased {
			t.Errorf("cut: %q %q\nwhole: %q %q", seen, released, wholeSeen, wholeReleased)
		}
	})
}

func TestSDKOracleSeesEveryMessage(t *testing.T) {
	if taken := takenBySDK(t, "data: "+notification+"\n\ndata: x\n\ndata:"+notification); !slices.Equal(taken, []string{notification, notification}) {
		t.Errorf("the SDK takes %q", taken)
	}
}
