package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"toolpin/internal/keyring"
	"toolpin/internal/safefile"
)

func keyringCommand() *cobra.Command {
	generate := command("generate", "Make a new keyring; --file never overwrites one", func(cmd *cobra.Command, _ []string) error {
		return emit(cmd, safefile.Refuse, safefile.Bytes(keyring.Generate().File()))
	})
	rotate := offlineCommand("rotate [FILE]", "Add a key to a keyring file; what older keys sealed still opens", func(cmd *cobra.Command, args []string) error {
		cfg, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		path := cmp.Or(optional(args, 0), stateOf(cmd).Keyring(cfg))
		keys, err := keyring.Load(path)
		if err == nil {
			keys, err = keys.Rotate()
		}
		if err == nil {
			err = keys.Save(path)
		}
		if err != nil {
			return err
		}
		newest := keys.Keys[len(keys.Keys)-1].ID
		return show(cmd, map[string]any{"file": path, "id": newest}, func(p *page) { p.line("added key %d to %s", newest, path) })
	})
	return group("keyring", "Manage the keys behind PII tokens, sealed records and the audit chain", fileFlag(generate), rotate)
}
