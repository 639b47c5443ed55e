package pii_test

import (
	"toolpin/internal/mcp/wire"
	"toolpin/internal/pii"
)

// The benchmarks seal MCP's messages, whose layout the package's own tests cannot import.
func init() { pii.BenchmarkLayout = wire.Layout }
