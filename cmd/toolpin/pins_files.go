package main

import (
	"github.com/spf13/cobra"

	"toolpin/internal/discovery"
	"toolpin/internal/printable"
	"toolpin/pinning"
)

// warnOfUnpinned names, on standard error, the skills and apps for which a listing has no digests.
func warnOfUnpinned(cmd *cobra.Command, listing *discovery.Listing) {
	for _, skill := range listing.Skills {
		if cause := pinning.Unpinnable(pinning.Skill, skill); cause != "" {
			cmd.PrintErrf("warning: skill %s: %s\n", printable.Line(pinning.NameOf(pinning.Skill, skill)), cause)
		}
	}
	for _, app := range listing.Apps {
		if len(app.Items) == 0 {
			cmd.PrintErrf("warning: app %s: the server did not give its code\n", printable.Line(app.URI))
		}
	}
}

// listAsRead is [source.list] with the digests of the files that were read, where a skill's entry gives others.
func (s *source) listAsRead(cmd *cobra.Command) (pinning.Definitions, error) {
	listing, err := s.list(cmd)
	skills := listing[pinning.Skill]
	for i, skill := range skills {
		for _, f := range pinning.FilesOf(pinning.Skill, skill) {
			if content, read := s.read.Files[f.URI]; read && content.Digest != f.Digest {
				skills[i] = pinning.Amended(skills[i], f.URI, content)
			}
		}
	}
	return listing, err
}
