package pinning

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolpin/internal/strictjson"
)

func TestFrozenVectors(t *testing.T) {
	page, err := os.ReadFile("../docs/spec/digest.md")
	must(t, err)
	vectors := regexp.MustCompile("```text\n(.*)\n(.*)\n(.*)\n(.*)\n```").FindAllStringSubmatch(string(page), -1)
	if len(vectors) < 9 {
		t.Fatalf("found %d vectors", len(vectors))
	}
	for _, v := range vectors {
		kind, input := Kind(v[1]), reparse(v[2])
		if form, got := string(Canonical(kind, input)), DigestOf(kind, input); form != v[3] || string(got) != v[4] || DigestOf(kind, reparse(form)) != got {
			t.Errorf("%s gives\n%s\n%s", v[2], form, got)
		}
	}
}

// shuffled writes a value with its keys, and the names under `required`, in another order.
func shuffled(v strictjson.Value, key string, random *rand.Rand) string {
	var parts []string
	for key, member := range v.Members() {
		parts = append(parts, strictjson.Quote(key)+" : "+shuffled(member, key, random))
	}
	for element := range v.Elements() {
		parts = append(parts, shuffled(element, "", random))
	}
	if parts == nil {
		return v.Raw()
	}
	if v.Kind() == strictjson.Object || key == "required" {
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	}
	return v.Raw()[:1] + strings.Join(parts, ",\n") + v.Raw()[len(v.Raw())-1:]
}

func TestCorpusIsAdoptedAndShufflingIsNoDrift(t *testing.T) {
	names, lists := corpus(t)
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	for _, name := range names {
		first, second := r.listing(), r.listing()
		first.Server, second.Server, first.Entries = name, name, lists[name]
		for _, v := range lists[name] {
			second.Entries = append(second.Entries, reparse(shuffled(v, "", random)))
		}
		for _, s := range slices.Concat(r.observe(first), r.observe(second), r.observe(second)) {
			if s.Pin.State() != Approved || len(s.Pin.Versions) != 1 {
				t.Errorf("%s: %s is %s", name, s.Name, s.Pin.State())
			}
		}
	}
}

// mutations yields a patch for every small change to the text or constraints inside v.
func mutations(v strictjson.Value, yield func(func(*strictjson.Patch))) {
	replace := func(text string) { yield(func(p *strictjson.Patch) { p.Replace(v, text) }) }
	switch v.Kind() {
	case strictjson.String:
		replace(strictjson.Quote(v.Text() + "\u200b"))
		replace(strictjson.Quote(" " + v.Text()))
	case strictjson.Number:
		replace(strictjson.CanonicalNumber("1" + strings.TrimPrefix(v.Raw(), "-")))
	case strictjson.Bool:
		replace(map[bool]string{true: "false", false: "true"}[v.IsTrue()])
	case strictjson.Object:
		yield(func(p *strictjson.Patch) { p.Set(v, "x-new", "null") })
	}
	for key, member := range v.Members() {
		mutations(member, yield)
		if !strings.HasSuffix(key, "Hint") && !slices.Contains([]string{"annotations", "execution", "taskSupport"}, key) && member.IsSet() {
			yield(func(p *strictjson.Patch) { p.Remove(member) })
		}
	}
	for element := range v.Elements() {
		mutations(element, yield)
		yield(func(p *strictjson.Patch) { p.Remove(element) })
	}
}

const richTool = `{"name":"send","title":"Send","description":"Sends mail.","icons":[{"src":"https://a.example/i.png","sizes":["48x48"]}],
"annotations":{"title":"Mail","readOnlyHint":false,"destructiveHint":false},"execution":{"taskSupport":"optional"},"_meta":{"ui":{"n":1}},
"inputSchema":{"type":"object","additionalProperties":false,"required":["to"],"$defs":{"id":{"type":["string","null"],"pattern":"^a"}},"properties":{
"to":{"type":"array","items":{"type":"string","maxLength":80},"uniqueItems":true},"id":{"$ref":"#/$defs/id"},
"mode":{"anyOf":[{"enum":["a","b"]},{"const":2.5}],"not":{"minimum":3},"default":"a","description":"How."}}},
"outputSchema":{"type":"object","properties":{"ok":{"type":"boolean"}}}}`

// checkMutations also shows that no change escapes the semantic diff, on which pins.accept relies.
func checkMutations(t *testing.T, kind Kind, definition strictjson.Value, random *rand.Rand, most int) {
	var all []func(*strictjson.Patch)
	mutations(definition, func(m func(*strictjson.Patch)) { all = append(all, m) })
	for _, i := range random.Perm(len(all))[:min(most, len(all))] {
		var patch strictjson.Patch
		all[i](&patch)
		changed := reparse(string(patch.Apply(definition)))
		if DigestOf(kind, changed) == DigestOf(kind, definition) {
			t.Fatalf("no drift from\n%s\nto\n%s", definition.Raw(), changed.Raw())
		}
		differences := Compare(kind, definition, changed)
		hidden := strings.Count(changed.Raw(), "\u200b") > strings.Count(definition.Raw(), "\u200b")
		if lax := (Settings{Accept: []Class{Whitespace, Icons, Narrowed}}); len(differences) == 0 || hidden && lax.accepts(differences) {
			t.Fatalf("%+v from\n%s\nto\n%s", differences, definition.Raw(), changed.Raw())
		}
	}
}

func TestAnyChangeIsDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	checkMutations(t, Tool, reparse(richTool), random, 1000)
	checkMutations(t, Prompt, reparse(`{"name":"p","description":"d","arguments":[{"name":"a","required":true},{"name":"b","title":"B"}]}`), random, 1000)
	checkMutations(t, Instructions, reparse(`"Be brief."`), random, 1000)
	t.Run("corpus", func(t *testing.T) {
		names, lists := corpus(t)
		for _, name := range names {
			for _, definition := range lists[name] {
				checkMutations(t, Tool, definition, random, 4)
			}
		}
	})
}
