package guide

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"toolpin/e2e/rig"
)

// A shell is one bash, which keeps its folder, variables and jobs from one command to the next.
type shell struct {
	t      *testing.T
	input  io.Writer
	pipe   *os.File
	output *bufio.Reader
}

func startShell(t *testing.T, env ...string) *shell {
	t.Helper()
	home, err := os.MkdirTemp("", "tp") // Socket paths must be short, and those under t.TempDir are not.
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	pipe, writer, err := os.Pipe()
	rig.Must(t, err)
	defer writer.Close()

	bash := exec.Command("bash")
	bash.Dir, bash.Stdout, bash.Stderr = home, writer, writer
	bash.Env = slices.Concat(os.Environ(), env, []string{"TMPDIR=" + home})
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := bash.StdinPipe()
	rig.Must(t, err)
	rig.Must(t, bash.Start())
	t.Cleanup(func() {
		defer pipe.Close()
		_ = syscall.Kill(-bash.Process.Pid, syscall.SIGTERM)
		_ = pipe.SetReadDeadline(time.Now().Add(rig.Patience))
		// Jobs inherit the pipe, so it ends once the last of them has.
		if _, err := io.Copy(io.Discard, pipe); err != nil {
			t.Errorf("a job did not stop: %v", err)
			_ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL)
		}
		_ = bash.Wait()
	})
	return &shell{t: t, input: input, pipe: pipe, output: bufio.NewReader(pipe)}
}

// run returns what a command printed on both streams. It leaves $? for the next command.
func (s *shell) run(command string) (output string, succeeded bool) {
	s.t.Helper()
	rig.Must(s.t, s.pipe.SetReadDeadline(time.Now().Add(rig.Patience)))
	_, err := fmt.Fprintf(s.input, "%s\nlast=$?; printf '\\0%%d\\0' $last; (exit $last)\n", command)
	rig.Must(s.t, err)
	output = s.readField(command)
	return output, s.readField(command) == "0"
}

func (s *shell) readField(command string) string {
	s.t.Helper()
	field, err := s.output.ReadString(0)
	if err != nil {
		s.t.Fatalf("%s did not finish: %v\n%s", command, err, field)
	}
	return strings.TrimSuffix(field, "\x00")
}

func (s *shell) folder() string {
	s.t.Helper()
	path, _ := s.run("pwd")
	return strings.TrimSpace(path)
}
