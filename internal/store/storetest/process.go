package storetest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// FreePort stays below the ephemeral ports, so that no connection takes it while a server restarts.
func FreePort() string {
	for {
		port := fmt.Sprint(20000 + rand.IntN(12000)) //nolint:gosec // Any port will do.
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
}

// Launch starts a server with its output in a file, and waits until that says ready.
func Launch(t testing.TB, server *exec.Cmd, logFile, ready string) error {
	t.Helper()
	log, err := os.Create(logFile)
	Must(t, err)
	defer log.Close()
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		return err
	}
	Eventually(t, func() error {
		if text, _ := os.ReadFile(logFile); !strings.Contains(string(text), ready) {
			return fmt.Errorf("%s has not started:\n%s", server.Path, text)
		}
		return nil
	})
	return nil
}
