package extproc

import (
	"errors"
	"math"
	"strings"

	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	"google.golang.org/protobuf/encoding/protowire"

	"toolpin/internal/header"
	"toolpin/internal/strictjson"
)

// The kinds of message, by their field in ProcessingRequest. That of the answer in ProcessingResponse is one less.
const (
	requestHeaders protowire.Number = iota + 2
	responseHeaders
	requestBody
	responseBody
	requestTrailers
	responseTrailers
)

type bodyMode = filterv3.ProcessingMode_BodySendMode

// A message is the parts of a ProcessingRequest that toolpin reads. They share memory with its encoding.
type message struct {
	reader
	kind    protowire.Number
	headers header.List
	body    []byte
	end     bool

	// metadata is encoded, since Envoy repeats it on every message and only the first is read.
	metadata []byte
	// The attributes that the rendered config asks for.
	route, cluster, peerURI, details string

	observability             bool
	reportsModes              bool
	requestMode, responseMode bodyMode
}

// UnmarshalBinary keeps text.
func (m *message) UnmarshalBinary(text []byte) error {
	*m = message{}
	for id, f := range m.fields(text) {
		switch id {
		case requestHeaders, responseHeaders:
			m.kind = id
			m.readHeaders(f.bytes)
		case requestBody, responseBody:
			body, end := m.pair(f.bytes)
			m.kind, m.body, m.end = id, body.bytes, end.number != 0
		case requestTrailers, responseTrailers:
			m.kind = id
		case 8: // metadata_context
			m.metadata = f.bytes
		case 9: // attributes, under the filter's name, which Istio's set-up changes
			_, attributes := m.pair(f.bytes)
			m.readAttributes(attributes.bytes)
		case 10: // observability_mode
			m.observability = f.number != 0
		case 11: // protocol_config
			request, response := m.pair(f.bytes)
			m.reportsModes, m.requestMode, m.responseMode = true, bodyMode(request.number&math.MaxInt32), bodyMode(response.number&math.MaxInt32)
		}
	}
	return m.err
}

func (m *message) readHeaders(text []byte) {
	m.headers = make(header.List, 0, 2+min(len(text)/28, 60))
	for id, f := range m.fields(text) {
		switch id {
		case 1: // headers
			for _, header := range m.fields(f.bytes) {
				m.headers = append(m.headers, m.header(header.bytes))
			}
		case 3: // end_of_stream
			m.end = f.number != 0
		}
	}
}

func (m *message) header(text []byte) (h header.Field) {
	for id, f := range m.fields(text) {
		switch id {
		case 1:
			h.Name = strings.ToLower(strictjson.View(f.bytes))
		case 2, 3: // Envoy fills raw_value; other implementations of the protocol may fill value.
			h.Value += strictjson.View(f.bytes)
		}
	}
	return h
}

func (m *message) readAttributes(text []byte) {
	for _, entry := range m.fields(text) {
		name, value := m.pair(entry.bytes)
		var target *string
		switch string(name.bytes) {
		case "xds.route_name":
			target = &m.route
		case "xds.cluster_name":
			target = &m.cluster
		case "connection.uri_san_peer_certificate", "filter_state['io.istio.peer_principal']":
			target = &m.peerURI
		case "response.code_details":
			target = &m.details
		default:
			continue
		}
		for id, f := range m.fields(value.bytes) {
			if id == stringValue {
				*target = strictjson.View(f.bytes)
			}
		}
	}
}

// The fields of google.protobuf.Value, but for null.
const (
	numberValue protowire.Number = iota + 2
	stringValue
	boolValue
	structValue
	listValue
)

// namespace returns one filter's metadata, as encoding/json would hold it, or nil.
func (m *message) namespace(name string) map[string]any {
	for id, entry := range m.fields(m.metadata) {
		if key, value := m.pair(entry.bytes); id == 1 && string(key.bytes) == name {
			return m.object(value.bytes, 0)
		}
	}
	return nil
}

func (m *message) object(text []byte, depth int) map[string]any {
	object := map[string]any{}
	for _, entry := range m.fields(text) {
		key, value := m.pair(entry.bytes)
		object[strictjson.View(key.bytes)] = m.value(value.bytes, depth+1)
	}
	return object
}

func (m *message) value(text []byte, depth int) (value any) {
	if depth > strictjson.Ceiling.Depth {
		m.err = errors.New("the metadata is nested too deeply")
		return nil
	}
	for id, f := range m.fields(text) {
		switch id {
		case numberValue:
			value = math.Float64frombits(f.number)
		case stringValue:
			value = string(f.bytes)
		case boolValue:
			value = f.number != 0
		case structValue:
			value = m.object(f.bytes, depth)
		case listValue:
			items := []any{}
			for _, item := range m.fields(f.bytes) {
				items = append(items, m.value(item.bytes, depth+1))
			}
			value = items
		}
	}
	return value
}
