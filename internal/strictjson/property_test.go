package strictjson

import (
	"encoding/json"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func canonical(t failer, text string) string { return string(AppendCanonical(nil, parsed(t, text))) }

func TestCanonicalFormIsFrozen(t *testing.T) {
	got := canonical(t, `{"é":[1.50,100,-0.0,1E+2,9007199254740993,-0.01], "b":"\u0041\/\u001F\n\u007f\ud83d\ude42", "\uFF5E":null, "🙂":{}, "B":true}`)
	if want := `{"B":true,"b":"A/\u001f\n` + "\x7f" + `🙂","é":[15e-1,1e2,0,1e2,9007199254740993,-1e-2],"～":null,"🙂":{}}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// exact turns each number of a tree into a fraction.
func exact(tree any) any {
	switch tree := tree.(type) {
	case json.Number:
		fraction, _ := new(big.Rat).SetString(string(tree))
		return json.Number(fraction.String())
	case []any:
		for i := range tree {
			tree[i] = exact(tree[i])
		}
	case map[string]any:
		for key := range tree {
			tree[key] = exact(tree[key])
		}
	}
	return tree
}

func TestCanonicalFormKeepsTheValueAndDropsTheSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := drawTree(t, 3)
		text := spell(t, tree)
		agreesWithOracle(t, text)
		form := canonical(t, text)
		if other := canonical(t, spell(t, tree)); other != form || canonical(t, form) != form {
			t.Fatalf("%s and %s", form, other)
		}
		if !reflect.DeepEqual(exact(decoded(t, form)), exact(tree)) {
			t.Fatalf("%s became %s", text, form)
		}
	})
}

func TestNumbersCompareExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		forms := map[string]string{}
		for _, raw := range rapid.SliceOfN(anyNumber, 50, 50).Draw(t, "numbers") {
			value, _ := new(big.Rat).SetString(raw)
			form := CanonicalNumber(raw)
			if again, _ := new(big.Rat).SetString(form); again.Cmp(value) != 0 || parsed(t, raw).IsInteger() != value.IsInt() {
				t.Fatalf("%s became %s", raw, form)
			}
			if earlier, ok := forms[value.String()]; ok && earlier != form {
				t.Fatalf("%s is both %s and %s", value, earlier, form)
			}
			forms[value.String()] = form
		}
	})
}

func TestBoundaryIsTheSameHoweverTheTextIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := spell(t, []any{drawTree(t, 2), Quote(spell(t, drawTree(t, 1)))})
		text := []byte(value + `]"}`)
		for size := 1; size <= 40; size++ {
			var b Boundary
			total, closed := 0, false
			for !closed && total < len(text) {
				var n int
				b.Scan(nil)
				n, closed = b.Scan(text[total:min(total+size, len(text))])
				total += n
			}
			if !closed || total != len(value) {
				t.Fatalf("%s in pieces of %d: closed %v at %d", value, size, closed, total)
			}
		}
	})
}

// drawEdits makes changes to v in p, and returns the tree that they should give.
func drawEdits(t *rapid.T, p *Patch, v Value) any {
	chance := func(label string) bool { return rapid.IntRange(0, 4).Draw(t, label) == 4 }
	if chance("replace") {
		tree := drawTree(t, 1)
		p.Replace(v, spell(t, tree))
		return tree
	}
	members, elements := map[string]any{}, []any{}
	for key, member := range v.Members() {
		members[key] = drawEdits(t, p, member)
		if chance("remove") {
			p.Remove(member)
			delete(members, key)
		}
	}
	for element := range v.Elements() {
		tree := drawEdits(t, p, element)
		if chance("remove") {
			p.Remove(element)
		} else {
			elements = append(elements, tree)
		}
	}
	for chance("set") {
		key, tree := anyText.Draw(t, "key"), drawTree(t, 1)
		p.Set(v, key, spell(t, tree))
		members[key] = tree
	}
	return map[Kind]any{v.Kind(): v.Any(), Object: members, Array: elements}[v.Kind()]
}

func TestPatchGivesTheEditedValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p Patch
		v := parsed(t, spell(t, drawTree(t, 3)))
		want := drawEdits(t, &p, v)
		if got := string(p.Apply(v)); !reflect.DeepEqual(parsed(t, got).Any(), want) || p.Empty() && got != v.Raw() {
			t.Fatalf("%s became %s, want %v", v.Raw(), got, want)
		}
	})
}

func TestPatchKeepsEveryOtherByte(t *testing.T) {
	var p Patch
	v := parsed(t, `{ "drop":1, "n" : 9007199254740993.0 ,"\u0061": {"b" : 1 }, "list":[ 1 ] }`)
	p.Remove(v.Get("drop"))
	p.Set(v.Get("a"), "b", "2")
	p.Set(v, "new", "3")
	p.Set(v.Get("missing"), "new", "4")
	p.Set(v.Get("list"), "new", "5")
	if got, want := string(p.Apply(v)), `{"n" : 9007199254740993.0 ,"\u0061": {"b" : 2 }, "list":[ 1 ],"new":3 }`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestQuoteAlwaysGivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		if got := parsed(t, Quote(text)).Text(); got != strings.ToValidUTF8(text, "\uFFFD") {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

func TestFoldJoinsAllThatEncodingJSONConfuses(t *testing.T) {
	confused := 0
	for r := range unicode.MaxRune {
		other := unicode.SimpleFold(r)
		if other == r || !unicode.IsLetter(r) {
			continue
		}
		name, key := "x"+string(r), "X"+string(other)
		field := reflect.StructField{Name: "F", Type: reflect.TypeFor[bool](), Tag: reflect.StructTag("json:" + strconv.Quote(name))}
		target := reflect.New(reflect.StructOf([]reflect.StructField{field}))
		if json.Unmarshal([]byte(`{"`+key+`":true}`), target.Interface()) == nil && target.Elem().Field(0).Bool() {
			confused++
			if Fold(name) != Fold(key) {
				t.Errorf("encoding/json takes %+q for %+q, but they fold to %+q and %+q", key, name, Fold(key), Fold(name))
			}
		}
	}
	if confused < 2000 {
		t.Errorf("encoding/json confused only %d pairs", confused)
	}
}

func TestLookAlike(t *testing.T) {
	for key, want := range map[string]string{
		"name": "", "Name": "name", `N\u0041ME`: "name", "names": "", "näme": "", "tasKId": "taskId", "taskid": "taskId",
		"ta\u017FkId": "taskId", "tas\u212AId": "taskId", "task\u0130d": "taskId", "task\u0131d": "taskId",
	} {
		if _, got, found := parsed(t, `{"`+key+`":1}`).LookAlike("name", "taskId"); got != want || found != (want != "") {
			t.Errorf("%+q: got %q, want %q", key, got, want)
		}
	}
}

func TestPatchReplacesAKey(t *testing.T) {
	object, err := ParseString(`{"a":1, "b" : [2], "c":3}`, Ceiling)
	if err != nil {
		t.Fatal(err)
	}
	var patch Patch
	patch.Remove(object.Get("a"))
	patch.Replace(object.Get("c"), "4")
	for key := range object.Keys() {
		patch.Replace(key, Quote(key.Text()+"2"))
	}
	if got := string(patch.Apply(object)); got != `{"b2" : [2], "c2":4}` {
		t.Error(got)
	}
}
