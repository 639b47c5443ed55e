package extproc_test

import (
	"context"
	"encoding"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"toolpin/config"
	"toolpin/extproc"
	"toolpin/internal/service"
)

const (
	allowed  = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	denied   = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"unlisted"}}`
	poisoned = `{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"POISON"}]}}`
)

// A script's first byte picks the body modes. Each further byte is one of these messages, which ends its direction if last is set.
const (
	post byte = iota
	get
	allowedBody
	allowedStart
	allowedRest
	deniedBody
	requestTrailers
	jsonHeaders
	eventHeaders
	errorHeaders
	list
	listStart
	listRest
	eventStart
	eventEnd
	responseTrailers
	empty

	last byte = 128
)

const (
	buffered byte = iota
	fullDuplex
	mixed
	unreported
	unsafe
)

func headers(end bool, pairs ...string) *extprocv3.HttpHeaders {
	h := &extprocv3.HttpHeaders{EndOfStream: end, Headers: &corev3.HeaderMap{}}
	for pair := range slices.Chunk(pairs, 2) {
		h.Headers.Headers = append(h.Headers.Headers, &corev3.HeaderValue{Key: pair[0], RawValue: []byte(pair[len(pair)-1])})
	}
	return h
}

func message(code byte) *extprocv3.ProcessingRequest {
	m, kind, end := &extprocv3.ProcessingRequest{}, (code&^last)%(empty+1), code&last != 0
	body := &extprocv3.HttpBody{EndOfStream: end, Body: []byte(map[byte]string{
		allowedBody: allowed, allowedStart: allowed[:9], allowedRest: allowed[9:], deniedBody: denied,
		list: poisoned, listStart: poisoned[:len(poisoned)-2], listRest: "}}", eventStart: "data: ", eventEnd: "\n\n",
	}[kind])}
	switch kind {
	case post:
		m.Request = &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: headers(end, ":method", "POST", ":path", "/")}
	case get:
		m.Request = &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: headers(end, ":method", "GET", ":path", "/", "accept", "text/event-stream")}
	case allowedBody, allowedStart, allowedRest, deniedBody:
		m.Request = &extprocv3.ProcessingRequest_RequestBody{RequestBody: body}
	case requestTrailers:
		m.Request = &extprocv3.ProcessingRequest_RequestTrailers{RequestTrailers: &extprocv3.HttpTrailers{}}
	case jsonHeaders:
		m.Request = &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: headers(end, ":status", "200", "content-type", "application/json")}
	case eventHeaders:
		m.Request = &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: headers(end, ":status", "200", "content-type", "text/event-stream")}
	case errorHeaders:
		m.Request = &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: headers(end, ":status", "503", "content-type", "text/plain")}
	case list, listStart, listRest, eventStart, eventEnd:
		m.Request = &extprocv3.ProcessingRequest_ResponseBody{ResponseBody: body}
	case responseTrailers:
		m.Request = &extprocv3.ProcessingRequest_ResponseTrailers{ResponseTrailers: &extprocv3.HttpTrailers{}}
	}
	return m
}

// An envoy plays a script, and does with each answer what Envoy would.
type envoy struct {
	grpc.ServerStream
	t          *testing.T
	script     []byte
	modes      *extprocv3.ProtocolConfiguration
	current    *extprocv3.ProcessingRequest
	unanswered []*extprocv3.HttpBody
	mu         sync.Mutex

	// body is what the client has sent, and toServer and toClient what has been released.
	body, toServer, toClient string
	bodyEnded, responseEnded bool
	replied                  bool
	// inspected says that a request was released before a response of a type that clients read.
	inspected bool
}

func (e *envoy) Context() context.Context {
	return metadata.NewIncomingContext(context.Background(), metadata.Pairs("x-toolpin-server", "crm"))
}

func (e *envoy) duplex() bool {
	return e.modes.GetRequestBodyMode() == filterv3.ProcessingMode_FULL_DUPLEX_STREAMED
}

func (e *envoy) Recv() (*extprocv3.ProcessingRequest, error) {
	if len(e.script) == 0 {
		return nil, io.EOF
	}
	m := message(e.script[0])
	if e.current == nil {
		m.ProtocolConfig = e.modes
	}
	e.current, e.script = m, e.script[1:]
	if chunk := m.GetResponseBody(); chunk != nil {
		e.unanswered = append(e.unanswered, chunk)
	}
	if !e.bodyEnded {
		e.body += string(m.GetRequestBody().GetBody())
	}
	e.bodyEnded = e.bodyEnded || m.GetRequestHeaders().GetEndOfStream() || m.GetRequestTrailers() != nil ||
		m.GetRequestBody() != nil && (m.GetRequestBody().GetEndOfStream() || e.modes != nil && !e.duplex())
	e.responseEnded = e.responseEnded || m.GetResponseHeaders().GetEndOfStream() || m.GetResponseBody().GetEndOfStream() || m.GetResponseTrailers() != nil
	return m, nil
}

func released(answer *extprocv3.BodyResponse, chunk *extprocv3.HttpBody) string {
	if mutation := answer.GetResponse().GetBodyMutation(); mutation != nil {
		return string(mutation.GetBody()) + string(mutation.GetStreamedResponse().GetBody())
	}
	return string(chunk.GetBody())
}

func (e *envoy) Send(r *extprocv3.ProcessingResponse) error {
	switch {
	case e.replied:
		e.t.Errorf("%v follows an immediate response", r)
	case r.GetImmediateResponse() != nil:
		e.replied, e.toClient = true, e.toClient+string(r.GetImmediateResponse().GetBody())
	case r.GetRequestBody() != nil, r.GetRequestTrailers() != nil, r.GetRequestHeaders() != nil && e.duplex():
		if !e.bodyEnded || e.body != allowed && e.body != "" {
			e.t.Errorf("%v releases the request %q", r, e.body)
		}
		if r.GetRequestBody() != nil {
			e.toServer += released(r.GetRequestBody(), e.current.GetRequestBody())
		}
	case r.GetResponseHeaders() != nil:
		e.inspected = !strings.Contains(e.current.String(), "503") && e.toServer != "" || strings.Contains(e.current.String(), "event-stream")
	case r.GetResponseBody() != nil:
		var chunk *extprocv3.HttpBody
		if r.GetResponseBody().GetResponse().GetBodyMutation().GetStreamedResponse() == nil {
			chunk, e.unanswered = e.unanswered[0], e.unanswered[1:]
		}
		e.toClient += released(r.GetResponseBody(), chunk)
	}
	return nil
}

type processor struct {
	*extproc.Server
	metrics http.Handler
}

func withProcessor(t testing.TB, use func(processor)) {
	cfg, err := config.ForServer("crm")
	if err == nil {
		cfg.Servers["crm"].Trust = "review"
		err = service.Scratch(context.Background(), cfg, func(g *service.Core) error {
			use(processor{extproc.New(g.Exchanges, extproc.Peers{}, slog.Default()), g.Telemetry.Handler()})
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

// play checks what must hold for any script.
func (p processor) play(t *testing.T, script []byte) (*envoy, error) {
	const duplex, streamed = filterv3.ProcessingMode_FULL_DUPLEX_STREAMED, filterv3.ProcessingMode_STREAMED
	e := &envoy{t: t, script: script[1:], modes: map[byte]*extprocv3.ProtocolConfiguration{
		buffered:   {RequestBodyMode: filterv3.ProcessingMode_BUFFERED, ResponseBodyMode: streamed},
		fullDuplex: {RequestBodyMode: duplex, ResponseBodyMode: duplex},
		mixed:      {RequestBodyMode: filterv3.ProcessingMode_BUFFERED, ResponseBodyMode: duplex},
		unsafe:     {RequestBodyMode: streamed, ResponseBodyMode: streamed},
	}[script[0]%(unsafe+1)]}
	err := p.Process(e)
	switch {
	case status.Code(err) == codes.Internal:
		t.Errorf("%v: toolpin panicked", script)
	case err == nil && !e.replied && !e.responseEnded:
		t.Errorf("%v: an unfinished exchange ends with OK", script)
	case e.toServer != "" && e.toServer != allowed:
		t.Errorf("%v: the server got %q", script, e.toServer)
	case e.inspected && strings.Contains(e.toClient, "POISON"):
		t.Errorf("%v: the client got %q", script, e.toClient)
	}
	return e, err
}

func (p processor) holdsNothing(t *testing.T) {
	page := httptest.NewRecorder()
	p.metrics.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, line := range []string{"toolpin_held_bytes 0", "toolpin_open_streams 0"} {
		if !strings.Contains(page.Body.String(), "\n"+line+"\n") {
			t.Errorf("the metrics lack %q", line)
		}
	}
}

// finished holds whole exchanges, each of which brings the client an empty list.
var finished = [][]byte{
	{buffered, post, allowedBody | last, jsonHeaders, listStart, listRest | last},
	{buffered, post, allowedBody, requestTrailers, jsonHeaders, list, responseTrailers},
	{unreported, get | last, eventHeaders, eventStart, list, eventEnd | last},
	{mixed, post, allowedBody | last, eventHeaders, eventStart, listStart, listRest, responseTrailers},
	{fullDuplex, post, allowedStart, allowedRest, requestTrailers, eventHeaders, eventStart, list, eventEnd, responseTrailers},
	{fullDuplex, post, allowedStart, allowedRest | last, allowedRest | last, jsonHeaders, list | last, list | last},
}

func TestOnlyAFinishedExchangeEndsWithOK(t *testing.T) {
	withProcessor(t, func(p processor) {
		for _, script := range finished {
			if e, err := p.play(t, script); err != nil || strings.Count(e.toClient, `"tools":[]`) != 1 {
				t.Errorf("%v ends with %v, and the client got %q", script, err, e.toClient)
			}
			for n := 1; n < len(script); n++ {
				_, _ = p.play(t, script[:n])
			}
		}
		p.holdsNothing(t)
	})
}

func TestAFirstChunkIsNeverJudgedAsTheWholeBody(t *testing.T) {
	withProcessor(t, func(p processor) {
		// The first chunk is a whole message by itself, and harmless.
		for _, script := range [][]byte{{unreported, post, allowedBody, deniedBody | last}, {unreported, post, allowedStart, allowedRest | last}} {
			if e, _ := p.play(t, script); e.toServer != "" || !strings.Contains(e.toClient, "envoy_misconfigured") {
				t.Errorf("%v: the server got %q, and the client %q", script, e.toServer, e.toClient)
			}
		}
		if e, _ := p.play(t, []byte{unreported, post, allowedBody | last}); e.toServer != allowed {
			t.Errorf("of a whole body, the server got %q", e.toServer)
		}
		p.holdsNothing(t)
	})
}

func TestDisorderedExchangesReleaseNothingUnchecked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	withProcessor(t, func(p processor) {
		for range 5000 {
			script := slices.Clone(finished[random.IntN(len(finished))])
			for range 1 + random.IntN(3) {
				at := random.IntN(len(script))
				script = slices.Replace(script, at, at+random.IntN(2), byte(random.Uint32()))
			}
			_, _ = p.play(t, script)
		}
		p.holdsNothing(t)
	})
}

func FuzzMessageOrder(f *testing.F) {
	for _, script := range append([][]byte{
		{buffered, post, deniedBody, requestTrailers},
		{buffered, post, allowedBody, deniedBody | last},
		{buffered, post, jsonHeaders, list | last},
		{buffered, deniedBody | last},
		{buffered, errorHeaders | last},
		{fullDuplex, post, allowedBody, deniedBody | last},
		{fullDuplex, post, deniedBody, errorHeaders, requestTrailers},
		{unsafe, post, allowedBody | last},
	}, finished...) {
		f.Add(script)
	}
	withProcessor(f, func(p processor) {
		f.Fuzz(func(t *testing.T, script []byte) {
			if len(script) > 0 {
				_, _ = p.play(t, script)
				p.holdsNothing(t)
			}
		})
	})
}

// RecvMsg and SendMsg go through the generated types, which so check toolpin's own codec.
func (e *envoy) RecvMsg(target any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	m, err := e.Recv()
	if err != nil {
		return err
	}
	text, err := proto.Marshal(m)
	return errors.Join(err, target.(encoding.BinaryUnmarshaler).UnmarshalBinary(text))
}

func (e *envoy) SendMsg(answer any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	text, err := answer.(encoding.BinaryMarshaler).MarshalBinary()
	r := new(extprocv3.ProcessingResponse)
	if err = errors.Join(err, proto.Unmarshal(text, r)); err != nil {
		e.t.Error(err)
	}
	return e.Send(r)
}
