package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"toolpin/config"
	"toolpin/internal/admin"
	"toolpin/internal/discovery"
	"toolpin/internal/printable"
	"toolpin/internal/resource"
	"toolpin/internal/safefile"
	"toolpin/internal/service"
	"toolpin/pinning"
)

// A source is a server that a command lists by itself.
type source struct {
	discovery.Endpoint
	server string
	// read is the last listing.
	read discovery.Listing
}

func sourceFlags(cmd *cobra.Command, s *source) {
	s.Endpoint = discovery.At("")
	cmd.Flags().StringVar(&s.URL, "url", "", "list the MCP server at this `URL`, with no running toolpin")
	cmd.Flags().StringVar(&s.server, "server", "", "the server's `name`")
	cmd.Flags().StringVar((*string)(&s.TokenFile), "token-file", "", "a `file` with the server's bearer token")
	cmd.Flags().StringVar(&s.TokenEnv, "token-env", "", "a `variable` with the server's bearer token")
	cmd.Flags().StringVar(&s.Header, "token-header", "", "the `header` that carries the token as it is, if not Authorization")
	cmd.Flags().StringVar((*string)(&s.CAFile), "ca", "", "a PEM `file` with the authorities that sign the server's certificate")
}

func (s *source) list(cmd *cobra.Command) (pinning.Definitions, error) {
	if problems := s.Check(); len(problems) > 0 {
		return nil, usage("%s", problems[0].Message)
	}
	listing, err := discovery.List(cmd.Context(), s.Endpoint)
	if err != nil {
		return nil, err
	}
	s.read = *listing
	warnOfUnpinned(cmd, listing)
	return service.Definitions(listing), nil
}

func pinsLockCommand() *cobra.Command {
	var from source
	var release config.Release
	cmd := operatorCommand("lock [SERVER]", "Write a lock file: of the approvals, or of what a server lists", func(cmd *cobra.Command, args []string) error {
		from.server = cmp.Or(optional(args, 0), from.server)
		text, err := lockText(cmd, &from, release)
		if err != nil {
			return err
		}
		return emit(cmd, safefile.Replace, safefile.Bytes([]byte(text)))
	})
	sourceFlags(cmd, &from)
	cmd.Flags().StringVar((*string)(&release.Image), "image", "", "with --url, the server's image by digest")
	cmd.Flags().StringVar(&release.Version, "version", "", "with --url, the server's version")
	return fileFlag(cmd)
}

func lockText(cmd *cobra.Command, from *source, release config.Release) (string, error) {
	if !cmd.Flag("url").Changed {
		if release != (config.Release{}) {
			return "", usage("--image and --version need --url; a running toolpin takes them from its config")
		}
		file, err := call(cmd, admin.WriteLock, admin.PinFilter{Server: from.server})
		for _, warning := range file.Warnings {
			cmd.PrintErrln("warning: " + printable.Line(warning))
		}
		return file.Text, err
	}
	listing, err := from.list(cmd)
	if err != nil {
		return "", err
	}
	lock, err := pinning.NewLock(cmp.Or(from.server, defaultServer), release, listing)
	if err != nil {
		return "", err
	}
	warnOfFindings(cmd, lock, from.read.Texts())
	return string(lock.Bytes()), nil
}

// warnOfFindings prints a lock's signs of poisoning on standard error, since no review will show them later.
func warnOfFindings(cmd *cobra.Command, lock *pinning.Lock, texts resource.Texts) {
	var p page
	for _, server := range lock.Servers() {
		for _, result := range scanListing(server, lock.Definitions(server), texts) {
			if findings := withoutAdvice(result.Findings); len(findings) > 0 {
				p.line("%s", titled(result.Key))
				showScan(&p, findings)
			}
		}
	}
	cmd.PrintErr(p.String())
}
