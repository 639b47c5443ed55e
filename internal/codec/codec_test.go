package codec

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type record struct {
	Text  string            `json:"text,omitempty"`
	Bytes []byte            `json:"bytes"`
	Count int64             `json:"count,omitempty"`
	Part  float64           `json:"part"`
	Names map[string]string `json:"names,omitzero"`
	List  []string          `json:"list,omitzero"`
	At    time.Time         `json:"at,omitzero"`
}

func TestEncodingJSONAndTheCodecReadEachOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := record{
			Text: rapid.String().Draw(t, "text"), Bytes: rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), Count: rapid.Int64().Draw(t, "count"), Part: rapid.Float64().Draw(t, "part"),
			Names: rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "names"), List: rapid.SampledFrom([][]string{nil, {}, {"a"}}).Draw(t, "list"),
			At: rapid.SampledFrom([]time.Time{{}, time.Unix(1, 2).UTC()}).Draw(t, "at"),
		}
		theirs, err := json.Marshal(want)
		var read, written record
		if err != nil || Unmarshal(theirs, &read) != nil || json.Unmarshal(MustMarshal(want), &written) != nil || !reflect.DeepEqual(read, want) || !reflect.DeepEqual(written, want) {
			t.Fatalf("%+v is read as %+v, and written as %s", want, read, MustMarshal(want))
		}
	})
}

func TestErrorsQuoteNothingOfTheText(t *testing.T) {
	for _, text := range []string{`{"text":"secret",}`, `{"count":"secret"}`, `{"text":"secret"} x`, `{"text":"secret`, `{"bytes":"secret!"}`, ``} {
		if err := Unmarshal([]byte(text), new(record)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", text, err)
		}
	}
	if err := UnmarshalExact([]byte(`{"txet":""}`), new(record)); err == nil || !strings.Contains(err.Error(), "txet") {
		t.Errorf("an unknown key gives %v", err)
	}
}
