//go:build full

package mesh

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// clone returns a checkout of HEAD. GoReleaser wants it to have a forge's address, which it never contacts.
func clone(t *testing.T) string {
	dir := t.TempDir()
	run(t, "", "git", "clone", "--quiet", root, dir)
	run(t, dir, "git", "remote", "set-url", "origin", "https://forge.example/toolpin/toolpin.git")
	return dir
}

// playsTheDemo runs a binary in an empty folder, once its checkout is gone.
func playsTheDemo(t *testing.T, checkout, binary, version string) {
	must(0, os.RemoveAll(checkout))
	if out := string(run(t, t.TempDir(), binary, "version")); !strings.Contains(out, version) {
		t.Errorf("want version %q, got %s", version, out)
	}
	if out := string(run(t, t.TempDir(), binary, "demo")); !strings.Contains(out, "tool_drifted") {
		t.Errorf("the demo shows no drift:\n%s", out)
	}
}

var localLink = regexp.MustCompile(`\]\(([\w./-]+)(#[^)]*)?\)`)

func hasWhatItsDocsLinkTo(t *testing.T, dir string) {
	for _, page := range append(must(filepath.Glob(dir+"/docs/*/*.md")), append(must(filepath.Glob(dir+"/docs/*.md")), dir+"/README.md")...) {
		for _, link := range localLink.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s, which the archive lacks", filepath.Base(page), link[1])
			}
		}
	}
}

func TestArchiveRunsTheDemo(t *testing.T) {
	t.Parallel()
	checkout, unpacked := clone(t), t.TempDir()
	run(t, checkout, tools+"bin/goreleaser", "check", root+"/.goreleaser.yaml")
	thisPlatform := edited(t, root+"/.goreleaser.yaml", "[linux, darwin]", "["+runtime.GOOS+"]", "[amd64, arm64]", "["+runtime.GOARCH+"]")
	run(t, checkout, tools+"bin/goreleaser", "release", "--snapshot", "--config", write(t, "goreleaser.yaml", thisPlatform))
	run(t, unpacked, "tar", "-xzf", must(filepath.Glob(checkout + "/dist/*.tar.gz"))[0])
	playsTheDemo(t, checkout, unpacked+"/toolpin", "SNAPSHOT")
	hasWhatItsDocsLinkTo(t, unpacked)
	run(t, unpacked, tools+"bin/helm", "lint", "--strict", "envoy/chart", "--set", "image.repository=toolpin", "--set-file", "config="+must(filepath.Abs(istioConfig)))
}

func TestBuildFromACloneRunsTheDemo(t *testing.T) {
	t.Parallel()
	checkout, binary := clone(t), t.TempDir()+"/toolpin"
	run(t, checkout, "make", "build", "VERSION=1.2.3")
	must(0, os.Rename(checkout+"/bin/toolpin", binary))
	playsTheDemo(t, checkout, binary, "1.2.3")
}
