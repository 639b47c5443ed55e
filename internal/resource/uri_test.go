package resource

import (
	"slices"
	"testing"
)

func TestSpellingsShareAReading(t *testing.T) {
	for uri, spellings := range map[string][]string{
		"skill://refunds/SKILL.md": {
			"SKILL://Refunds/skill.MD", " skill://refunds/SKILL.md\n", "ski\tll://refunds//SKILL.md/", "skill:refunds/SKILL.md", "skill:///refunds/SKILL.md",
			"skill://refunds/%53KILL.md", "skill://refunds%252FSKILL.md", `skill://refunds\SKILL.md`, "skill://refunds/SKILL.md?a=/b#c", "skill://refunds/SKILL.md%3Fa",
			"skill://refunds/a/../SKILL.md", "skill://refunds/../SKILL.md", "skill://other/../refunds/SKILL.md", "skill://other/a%3F/%2e%2e/../refunds/SKILL.md",
			"skill://other/a?/../../refunds/SKILL.md", "skill://ann@refunds.:80/SKILL.md", "skill://ｒefunds/SKILL.md",
		},
		"file:///skills/a/SKILL.md": {"file://localhost/skills/a/SKILL.md", "file:/skills/a/SKILL.md", "file://skills/a/SKILL.md"},
	} {
		for _, spelling := range spellings {
			if !slices.Contains(Readings(spelling), Key(uri)) {
				t.Errorf("%q reads as %q, and not as %q", spelling, Readings(spelling), Key(uri))
			}
		}
	}
	for _, other := range []string{"skill://refunds2/SKILL.md", "docs://refunds/SKILL.md", "skill://a/refunds/SKILL.md", ""} {
		if slices.Contains(Readings(other), Key("skill://refunds/SKILL.md")) {
			t.Errorf("%q is taken for another resource", other)
		}
	}
}
