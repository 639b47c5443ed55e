package pinning

import (
	"fmt"
	"strings"
	"testing"

	"toolpin/internal/resource"
)

func TestUnifiedDiffHasEveryEditOfAnApp(t *testing.T) {
	code := func(value string) (text string) {
		for i := range maxEdits + 4 {
			text += fmt.Sprintf("keep%d();let a%d=%s;", i, i, value)
		}
		return text
	}
	long := strings.Repeat("1+", editBytes) + "2"
	for _, texts := range []resource.Texts{{"old": code("1"), "new": code(long)}, {"new": code(long)}} {
		d := Diff{Key: Key{Kind: App}, Changes: []Difference{{file: &fileChange{"code", "old", "new"}}}}
		d.ShowTexts(texts)
		if got := strings.Count(d.Unified, long); got != maxEdits+4 {
			t.Errorf("with %d texts, the diff has %d of %d edits", len(texts), got, maxEdits+4)
		}
		if _, knowsBefore := texts["old"]; knowsBefore && !strings.Contains(d.Changes[len(d.Changes)-1].Sentence, "the unified diff has all") {
			t.Errorf("the changes do not say that they stop short: %+v", d.Changes[len(d.Changes)-1])
		}
	}
}
