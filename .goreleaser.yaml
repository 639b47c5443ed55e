version: 2
project_name: toolpin

builds:
  - main: ./cmd/toolpin
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    tags: [grpcnotrace]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - LICENSE
      - README*
      - CHANGELOG.md
      - CONTRIBUTING.md
      - SECURITY.md
      - docs
      - examples
      - envoy/chart
      - deploy/monitoring
      - config/*.schema.json

checksum:
  name_template: checksums.txt
