package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"opencodex/internal/app"
)

func startCommand() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:     "start",
		Short:   "Run the proxy in the foreground",
		Example: "  opencodex start\n  opencodex start --port 8080",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts := appOptions()
			opts.Log = newLogger()
			opts.Frames = opts.Log // as log lines, so that stderr keeps one format
			if cmd.Flags().Changed("port") {
				opts.Port = new(int(port))
			}
			proxy, err := app.Listen(cmd.Context(), opts)
			if err != nil {
				return err
			}
			greet(cmd.OutOrStdout(), proxy)
			return proxy.Serve(cmd.Context())
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "port to listen on instead of the config's; 0 picks a free one")
	return cmd
}

// newLogger writes for a person on a terminal, and JSON anywhere else.
func newLogger() zerolog.Logger {
	var out io.Writer = os.Stderr
	if term.IsTerminal(int(os.Stderr.Fd())) {
		out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != ""}
	}
	return zerolog.New(out).With().Timestamp().Logger()
}

func greet(out io.Writer, proxy *app.Server) {
	fmt.Fprintf(out, "opencodex %s is listening on %s\n\n", version, proxy.URL())
	if !proxy.Store.Exists() {
		fmt.Fprintf(out, `Next, name a provider in %s; it applies as soon as you save:

  {"defaultProvider": "acme", "providers": {"acme": {"adapter": "openai-chat",
    "baseUrl": "https://api.acme.example/v1", "apiKey": "YOUR-KEY", "defaultModel": "coder"}}}

`, proxy.Store.Path())
	}
	fmt.Fprintf(out, `To use it from Codex, put this at the top of ~/.codex/config.toml and run: codex -m PROVIDER/MODEL

  model_provider = "opencodex"
  model_providers.opencodex = { name = "opencodex", base_url = "%[1]s/v1", model_catalog_url = "%[1]s/v1/models" }

`, proxy.URL())
}
