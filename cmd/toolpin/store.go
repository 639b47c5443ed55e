package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"toolpin/internal/admin"
	"toolpin/internal/safefile"
	"toolpin/internal/service"
	"toolpin/internal/store"
)

func storeCommand() *cobra.Command {
	initialise := offlineCommand("init", "Mark an empty shared store as ready, once", func(cmd *cobra.Command, _ []string) error {
		return finished(cmd, "initialised", withStore(cmd, service.Refuse, func(db *store.DB) error { return db.Init(cmd.Context()) }))
	})
	salvage := offlineCommand("recover", "Go on with what is left of a store that is lost, damaged or behind", func(cmd *cobra.Command, _ []string) error {
		return restored(cmd, "recovered", false, withStore(cmd, service.SetAside, func(db *store.DB) error { return db.Recover(cmd.Context()) }))
	})
	return group("store", "Set up, back up and restore the store", require(initialise, "config"), storeExportCommand(), storeImportCommand(), salvage, storeConfirmCommand())
}

func withStore(cmd *cobra.Command, onDamage service.OnDamage, use func(*store.DB) error) error {
	cfg, err := configFor(cmd, defaultServer)
	if err != nil {
		return err
	}
	return service.WithStore(cfg, stateOf(cmd), onDamage, use)
}

func storeExportCommand() *cobra.Command {
	cmd := operatorCommand("export", "Write a backup of the store, which may be in use", func(cmd *cobra.Command, _ []string) error {
		return emit(cmd, safefile.Replace, func(w io.Writer) error { return export(cmd, w) })
	})
	configFlag(cmd)
	return fileFlag(cmd)
}

// export asks the running toolpin, unless there is none or the config names a shared store.
func export(cmd *cobra.Command, w io.Writer) error {
	cfg, err := configFor(cmd, defaultServer)
	if err != nil {
		return err
	}
	if remote := flag(cmd, "admin") != ""; remote || cfg.Store == nil {
		if err := download(cmd, w); remote || !errors.Is(err, admin.ErrNotRunning) {
			return err
		}
	}
	return service.WithStore(cfg, stateOf(cmd), service.Refuse, func(db *store.DB) error {
		if err := db.Vouch(cmd.Context()); err != nil {
			return err
		}
		return db.Export(cmd.Context(), w)
	})
}

func download(cmd *cobra.Command, w io.Writer) error {
	client, err := clientOf(cmd)
	if err != nil {
		return err
	}
	backup, err := admin.ExportStore.Open(cmd.Context(), client)
	if err != nil {
		return err
	}
	defer backup.Close()
	return store.CopyBackup(w, backup)
}

func storeImportCommand() *cobra.Command {
	var options store.ImportOptions
	cmd := offlineCommand("import [FILE]", "Restore a backup, from FILE or standard input", func(cmd *cobra.Command, args []string) error {
		backup, err := input(cmd, optional(args, 0))
		if err != nil {
			return err
		}
		defer backup.Close()
		onDamage := service.Refuse
		if options.Replace {
			onDamage = service.SetAside
		}
		return restored(cmd, "imported", options.Confirm, withStore(cmd, onDamage, func(db *store.DB) error { return db.Import(cmd.Context(), backup, options) }))
	})
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "overwrite a store that holds data")
	cmd.Flags().BoolVar(&options.NewKeyring, "new-keyring", false, "accept a backup from another keyring, whose sealed records are then lost")
	cmd.Flags().BoolVar(&options.Confirm, "confirm", false, "vouch that nothing was revoked, removed or blocked since the export, as when a stopped store is moved")
	return cmd
}

func restored(cmd *cobra.Command, how string, confirmed bool, err error) error {
	if err == nil && !confirmed {
		defer cmd.PrintErrln("Every request is denied until you confirm it. With toolpin running, check `toolpin keys list`, `operators list`, " +
			"`pins list` and `block`, repeat what they lack, and run `toolpin store confirm`.")
	}
	return finished(cmd, how, err)
}

func storeConfirmCommand() *cobra.Command {
	var remark admin.Remark
	return reasonFlag(opCommand("confirm", "Trust a restored store's pins, keys and operators again", admin.ConfirmStore, &remark, showConfirmed), &remark.Reason)
}

func showConfirmed(p *page, c admin.Confirmed) {
	if c.Restore == nil {
		p.line("the store awaits no confirmation")
		return
	}
	p.line("the store is confirmed, with these keys, operators and blocks")
	showKeys(p, c.Keys)
	showOperators(p, c.Operators)
	showBlocks(p, c.Blocks)
}

func finished(cmd *cobra.Command, what string, err error) error {
	if err != nil {
		return err
	}
	return show(cmd, map[string]string{"store": what}, func(p *page) { p.line("the store is %s", what) })
}

// input opens a file, or for "" and "-" standard input.
func input(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "" || path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usageError{err}
	}
	return file, nil
}
