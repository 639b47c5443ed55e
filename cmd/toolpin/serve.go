package main

import (
	"errors"
	"log/slog"
	"net/url"

	"github.com/spf13/cobra"

	"toolpin/config"
	"toolpin/envoy"
	"toolpin/internal/demo"
	"toolpin/internal/pace"
	"toolpin/internal/service"
)

const (
	defaultServer = "default"
	defaultListen = "127.0.0.1:10000"
	defaultGRPC   = "127.0.0.1:9002"
	defaultAdmin  = "127.0.0.1:9003"
)

func serveCommand() *cobra.Command {
	var o service.Options
	cmd := command("serve", "Run the external processor, for an Envoy of your own", func(cmd *cobra.Command, _ []string) error {
		o.Load = func() (*config.Config, error) { return loadConfig(cmd) }
		return serve(cmd, o)
	})
	cmd.Flags().StringVar(&o.GRPC, "grpc", defaultGRPC, "where Envoy connects: host:port or unix:PATH")
	serviceFlags(cmd, &o, defaultAdmin)
	return require(cmd, "config")
}

func runCommand() *cobra.Command {
	o := service.Options{Proxy: new(envoy.Proxy)}
	cmd := command("run", "Run the processor and a local Envoy in front of one MCP server", func(cmd *cobra.Command, _ []string) error {
		if _, err := bootstrap(cmd, o.Proxy); err != nil {
			return err
		}
		o.Load = func() (*config.Config, error) { return configFor(cmd, o.Proxy.Server) }
		return serve(cmd, o)
	})
	proxyFlags(cmd, o.Proxy)
	serviceFlags(cmd, &o, "127.0.0.1:0")
	return require(cmd, "upstream")
}

// configFor returns the config, or without one the defaults for this server.
func configFor(cmd *cobra.Command, server string) (*config.Config, error) {
	if !cmd.Flag("config").Changed {
		return config.ForServer(server)
	}
	return loadConfig(cmd)
}

func proxyFlags(cmd *cobra.Command, p *envoy.Proxy) {
	p.Processor = defaultGRPC
	cmd.Flags().String("upstream", "http://127.0.0.1:3001", "the MCP server's `URL`; every path goes to its host and port")
	cmd.Flags().StringVar(&p.Listen, "listen", defaultListen, "where MCP clients connect")
	cmd.Flags().StringVar(&p.Server, "server", defaultServer, "the server's name in the config and in pins")
	cmd.Flags().BoolVar(&p.FullDuplex, "full-duplex", false, "use Envoy's FULL_DUPLEX_STREAMED body mode")
	cmd.Flags().StringVar(&p.AccessLog, "access-log", "", "a `file` for Envoy's access log, such as /dev/stdout")
}

// bootstrap completes p from the flags and renders it, so that a wrong one is found before anything starts.
func bootstrap(cmd *cobra.Command, p *envoy.Proxy) (text []byte, err error) {
	if p.Upstream, err = url.Parse(flag(cmd, "upstream")); err != nil {
		return nil, usage("--upstream is not a URL such as http://127.0.0.1:3001: %w", errors.Unwrap(err))
	}
	if text, err = envoy.Bootstrap(*p); err != nil {
		return nil, usageError{err}
	}
	return text, nil
}

func serviceFlags(cmd *cobra.Command, o *service.Options, admin string) {
	configFlag(cmd)
	stateFlag(cmd)
	cmd.Flags().StringVar(&o.Admin, "admin", admin, "where the admin API, the review page, probes and metrics are served")
}

func serve(cmd *cobra.Command, o service.Options) error {
	o.Version, o.ConfigFile, o.State, o.Stdout, o.Stderr = version, flag(cmd, "config"), stateOf(cmd), cmd.OutOrStdout(), cmd.ErrOrStderr()
	o.Log = slog.New(slog.NewTextHandler(escaping{o.Stderr}, nil))
	if flag(cmd, "output") == "json" {
		o.Log = slog.New(slog.NewJSONHandler(escaping{o.Stderr}, nil))
	}
	s, err := service.Start(cmd.Context(), o)
	if err != nil {
		return err
	}
	pace.Start()
	if s.Envoy == nil {
		o.Log.Info("toolpin is ready", "grpc", s.GRPCAddr().String(), "admin", s.Admin.URL, "state", o.State)
	} else {
		o.Log.Info("toolpin is ready", "url", "http://"+s.Envoy.Addr()+o.Proxy.Upstream.EscapedPath(), "admin", s.Admin.URL, "state", o.State)
	}
	select {
	case err = <-s.Failed():
	case <-cmd.Context().Done():
		o.Log.Info("draining")
	}
	return errors.Join(err, s.Stop())
}

func demoCommand() *cobra.Command {
	return command("demo", "Watch toolpin catch a changed tool, with a real server, Envoy and client", func(cmd *cobra.Command, _ []string) error {
		return demo.Play(cmd.Context(), cmd.OutOrStdout())
	})
}
