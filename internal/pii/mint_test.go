package pii

import (
	"fmt"
	"strings"
	"testing"

	"toolpin/internal/keyring"
	"toolpin/internal/strictjson"
)

func TestRememberedValuesAreFoundWhereverACallHasThem(t *testing.T) {
	mint, memory, long := NewMint(keyring.Generate()), new(Memory), strings.Repeat("long ", 40)
	for _, v := range []Value{{"name", "Kim"}, {"name", "Kim Larsen"}, {"first", "Kim L"}, {"phone", "+1 415 555 0134"}, {"id", "90210"}, {"note", long}} {
		memory.Add(mint.Marker("acme").appendMark(nil, v))
	}
	for text, want := range map[string]string{
		`{"a":"Kim Larsen"}`: "map[name:1]", `{"a":["Ask Kim Larsen (+1 415 555 0134)."]}`: "map[name:1 phone:1]", `{"Kim Larsen":90210}`: "map[id:1 name:1]",
		`{"a":"{\"b\":\"x\\nKim Larsen\"}"}`: "map[name:1]", `{"a":"` + long + `"}`: "map[note:1]",
		`{"a":"Kim"}`: "map[]", `{"a":"Kim Larsens 190210"}`: "map[]", `{"a":902100}`: "map[]",
	} {
		args, err := strictjson.ParseString(text, strictjson.Ceiling)
		if err != nil {
			t.Fatal(err)
		}
		retold, _ := mint.Retell(args, "acme", memory)
		if got := fmt.Sprint(mint.Count(retold, "acme")); got != want {
			t.Errorf("%s has %s, want %s", text, got, want)
		}
		if _, differs := mint.Retell(args, "other", memory); differs {
			t.Errorf("%s is recognised for another tenant", text)
		}
	}
}

func TestMemoryKeepsOnlyTheLatestMarks(t *testing.T) {
	const last = 2*generationSize + 1
	var memory Memory
	for sum := range uint64(last + 1) {
		memory.Add([]Mark{{Sum: sum, Length: 5, Class: "id"}})
	}
	if memory.classOf(0) != "" || memory.classOf(last-generationSize) == "" || memory.classOf(last) == "" {
		t.Errorf("it holds %d and %d marks", len(memory.older.classes), len(memory.current.classes))
	}
}
