package config

import (
	"errors"
	"maps"
	"regexp"
	"slices"
)

// Pins says where approvals come from, besides operators and first use.
type Pins struct {
	Pos
	// A file from `toolpin pins lock`. Its definitions are approved, and its servers get no first-use trust.
	LockFile Path `yaml:"lockFile"`
	// The classes of change that keep an approval.
	Accept []string `yaml:"accept" enum:"whitespace,icons,narrowed"`
	// What an approval is bound to, besides the server's image. A new `version` of the server, or a change to a tool's contract, then puts pins up for review.
	BoundTo []string `yaml:"boundTo" enum:"version,contract"`
}

// What `boundTo` can list.
const (
	ToVersion  = "version"
	ToContract = "contract"
)

func (c *Config) checkBoundTo(p *Problems) {
	hasVersion := func(s *Server) bool { return s.Version != "" }
	if slices.Contains(c.Pins.BoundTo, ToVersion) && !slices.ContainsFunc(slices.Collect(maps.Values(c.Servers)), hasVersion) {
		p.add(c.Pins.At("boundTo"), "give a server its version", "approvals are bound to the version, but no server has one")
	}
}

// Release says which build of a server runs.
type Release struct {
	// The server's image, by digest. A new one puts its pins up for review.
	Image Image `yaml:"image"`
	// The server's version, which approvals record. Under `pins.boundTo`, a new one puts its pins up for review.
	Version string `yaml:"version"`
}

var imageByDigest = regexp.MustCompile(`^([!-?A-~]+@)?(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

// Image names a container image by digest. It is empty for none.
type Image string

// UnmarshalText refuses a bare tag.
func (i *Image) UnmarshalText(text []byte) error {
	if !imageByDigest.Match(text) {
		return errors.New("write the image by digest, as NAME@sha256:HEX, since a tag can move to other code")
	}
	*i = Image(text)
	return nil
}

// IsServerName reports whether a config could register a server under this name.
func IsServerName(name string) bool { return serverName.MatchString(name) }
