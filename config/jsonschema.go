package config

import _ "embed"

// The generator is test code, so that it reads the loader's own view of each
// struct and adds nothing to the binary.
//go:generate go test -run ^TestGenerated . -update

// JSONSchema describes the config file to editors. It covers keys, types and
// enums; only [Load] checks how keys fit together.
//
//go:embed toolpin.schema.json
var JSONSchema string

// ContractSchema does the same for a contract in a file of its own.
//
//go:embed contract.schema.json
var ContractSchema string
