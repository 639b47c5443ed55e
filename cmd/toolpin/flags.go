package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"toolpin/config"
	"toolpin/internal/admin"
	"toolpin/internal/safefile"
	"toolpin/internal/service"
)

// command takes the arguments that use names after the command, of which those in brackets are optional.
func command(use, short string, run func(*cobra.Command, []string) error) *cobra.Command {
	names := strings.Fields(use)[1:]
	required := len(names) - strings.Count(use, "[")
	return &cobra.Command{Use: use, Short: short, RunE: run, Args: func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < required:
			return fmt.Errorf("%s is missing", names[len(args)])
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		default:
			return nil
		}
	}}
}

// refuseRepeats finds a flag that takes one value and is given two, of which the last would silently win.
func refuseRepeats(cmd *cobra.Command, args []string) error {
	if cmd.DisableFlagParsing {
		return nil
	}
	flags, given := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError), map[string]string{}
	flags.AddFlagSet(cmd.Flags())
	return flags.ParseAll(args, func(f *pflag.Flag, value string) error {
		_, takesMany := f.Value.(pflag.SliceValue)
		if earlier, repeated := given[f.Name]; repeated && earlier != value && !takesMany {
			return fmt.Errorf("--%s is given more than once, but takes one value", f.Name)
		}
		given[f.Name] = value
		return nil
	})
}

// optional returns an argument, or "" if it was left out.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// operatorCommand is a [command] that reaches a running toolpin with [call].
func operatorCommand(use, short string, run func(*cobra.Command, []string) error) *cobra.Command {
	cmd := command(use, short, run)
	stateFlag(cmd)
	cmd.Flags().String("admin", "", "the admin API's `URL`, used with the token in $TOOLPIN_TOKEN")
	return cmd
}

// offlineCommand is a [command] that reaches the store or the keyring itself.
func offlineCommand(use, short string, run func(*cobra.Command, []string) error) *cobra.Command {
	cmd := command(use, short, run)
	configFlag(cmd)
	stateFlag(cmd)
	return cmd
}

func stateFlag(cmd *cobra.Command) { cmd.Flags().String("state", ".toolpin", "the state `folder`") }

func stateOf(cmd *cobra.Command) service.State { return service.State(flag(cmd, "state")) }

func flag(cmd *cobra.Command, name string) string { return cmd.Flag(name).Value.String() }

func reasonFlag(cmd *cobra.Command, reason *string) *cobra.Command {
	cmd.Flags().StringVar(reason, "reason", "", "why, for the audit log")
	return cmd
}

func configFlag(cmd *cobra.Command) { cmd.Flags().String("config", "", "the config `file`") }

func fileFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("file", "", "write to this `file`, whole or not at all, and for its owner alone")
	return cmd
}

// emit sends what fill writes to --file, or else to standard output.
func emit(cmd *cobra.Command, existing safefile.IfExists, fill func(io.Writer) error) error {
	switch {
	case !cmd.Flag("file").Changed:
		return fill(cmd.OutOrStdout())
	case flag(cmd, "file") == "":
		return usage("--file needs a path")
	default:
		return safefile.Write(flag(cmd, "file"), existing, fill)
	}
}

// loadConfig returns nil without --config.
func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	if !cmd.Flag("config").Changed {
		return nil, nil
	}
	return config.Load(flag(cmd, "config"))
}

func require(cmd *cobra.Command, names ...string) *cobra.Command {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

// call runs a use case in the toolpin that the flags name. $TOOLPIN_TOKEN stands in for the local token.
func call[In, Out any](cmd *cobra.Command, op admin.Op[In, Out], in In) (out Out, err error) {
	client, err := clientOf(cmd)
	if err != nil {
		return out, err
	}
	return op.Call(cmd.Context(), client, in)
}

func clientOf(cmd *cobra.Command) (client *admin.Client, err error) {
	client = &admin.Client{URL: flag(cmd, "admin")}
	if client.URL == "" {
		client, err = admin.Discover(flag(cmd, "state"))
	} else if !strings.Contains(client.URL, "://") {
		client.URL = "http://" + client.URL
	}
	if token := strings.TrimSpace(os.Getenv("TOOLPIN_TOKEN")); token != "" && err == nil {
		client.Token = token
	}
	return client, err
}

// perform calls a use case and shows its result.
func perform[In, Out any](cmd *cobra.Command, op admin.Op[In, Out], in In, text func(*page, Out)) error {
	out, err := call(cmd, op, in)
	if err != nil {
		return err
	}
	return show(cmd, out, func(p *page) { text(p, out) })
}

// opCommand is an [operatorCommand] that only performs op. Its arguments go into fields of in, in their order.
func opCommand[In, Out any](use, short string, op admin.Op[In, Out], in *In, text func(*page, Out), fields ...*string) *cobra.Command {
	return operatorCommand(use, short, func(cmd *cobra.Command, args []string) error {
		for i, arg := range args {
			*fields[i] = arg
		}
		return perform(cmd, op, *in, text)
	})
}

// targetCommand acts on the one thing that its argument names.
func targetCommand[Out any](use, short string, op admin.Op[admin.Target, Out], text func(*page, Out)) *cobra.Command {
	var target admin.Target
	return reasonFlag(opCommand(use, short, op, &target, text, &target.ID), &target.Reason)
}

// A choiceValue is a flag that takes one of some words.
type choiceValue[T ~string] struct {
	value *T
	words []string
}

func choice[T ~string](value *T, words ...string) choiceValue[T] { return choiceValue[T]{value, words} }

func (c choiceValue[T]) String() string { return string(*c.value) }
func (c choiceValue[T]) Type() string   { return strings.Join(c.words, "|") }

func (c choiceValue[T]) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("expected one of %s", strings.Join(c.words, ", "))
	}
	*c.value = T(word)
	return nil
}

// A momentValue is a flag that takes a time, a day, or a duration before or after now.
type momentValue struct {
	value     *time.Time
	direction time.Duration
}

func past(value *time.Time) momentValue   { return momentValue{value, -1} }
func future(value *time.Time) momentValue { return momentValue{value, 1} }

func (m momentValue) String() string { return "" }
func (m momentValue) Type() string   { return "time" }

func (m momentValue) Set(text string) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if *m.value, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	span := text
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		span = fmt.Sprint(24*days, "h")
	}
	length, err := time.ParseDuration(span)
	if err != nil || length < 0 {
		return fmt.Errorf("write a duration such as 90m or 30d, a day such as %s, or an RFC 3339 time", time.Now().Format(time.DateOnly))
	}
	*m.value = time.Now().UTC().Add(length * m.direction) //nolint:durationcheck // direction is a sign.
	return nil
}
