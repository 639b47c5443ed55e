//go:build full

// Package sdks_test runs the official MCP clients and servers with toolpin between them.
package sdks_test

import (
	"flag"
	"testing"

	"toolpin/e2e/rig"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, for timeouts and reloads. A -parallel on the command line still wins.
	_ = flag.Set("test.parallel", "4")
	rig.Main(m)
}
