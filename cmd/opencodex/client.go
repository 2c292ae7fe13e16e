package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"opencodex/internal/catalog"
	"opencodex/internal/clients/claude"
	"opencodex/internal/clients/codex"
	"opencodex/internal/config"
	"opencodex/internal/route"
)

const exitNoProgram = 127

var errNoModel = errors.New("opencodex has no model to offer yet; run `opencodex init` to find your API keys, or `opencodex doctor` if you have done so")

// A planner returns a client's arguments and environment.
type planner func(ctx context.Context, d *dataPlane, args, inherited []string) (allArgs, environ []string, err error)

func clientCommands() []*cobra.Command {
	return []*cobra.Command{
		clientCommand("codex", "Codex", "@openai/codex", `exec -m deepseek/deepseek-chat "fix the tests"`, planCodex),
		clientCommand("claude", "Claude Code", "@anthropic-ai/claude-code", `--model deepseek/deepseek-chat -p "fix the tests"`, planClaude),
	}
}

func clientCommand(program, title, npmPackage, example string, plan planner) *cobra.Command {
	return &cobra.Command{
		Use:                program + " [ARGS...]",
		Short:              "Run " + title + " through the proxy, starting that if needed",
		Example:            fmt.Sprintf("  opencodex %[1]s\n  opencodex %[1]s %s", program, example),
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			home, store, err := openStore()
			if err != nil {
				return err
			}
			path, missing := exec.LookPath(program)
			switch {
			case len(args) == 1 && (args[0] == "--help" || args[0] == "-h") && (missing != nil || !store.Exists()):
				return cmd.Help()
			case !store.Exists():
				return errors.New("there is no config yet; run `opencodex init` to find your API keys and write one")
			case missing != nil:
				return &exitError{exitNoProgram, fmt.Sprintf("%s is not on PATH; install it with `npm install -g %s`", program, npmPackage)}
			}
			running, started, err := ensure(ctx, home, "--no-wire")
			if err != nil {
				return err
			} else if started {
				fmt.Fprintf(cmd.ErrOrStderr(), "Started opencodex on %s; `opencodex stop` ends it.\n", running.URL)
			}
			plane, err := reach(ctx, home, store.Snapshot())
			if err != nil {
				return err
			}
			if err := plane.loadModels(ctx); err != nil {
				return err
			}
			args, environ, err := plan(ctx, plane, args, direct(clientEnviron(), running.URL))
			if err != nil {
				return err
			}
			return become(path, args, environ)
		},
	}
}

// clientEnviron is our environment without the admin token, under any name: a model runs commands in it.
func clientEnviron() []string {
	token := strings.TrimSpace(os.Getenv("OPENCODEX_ADMIN_AUTH_TOKEN"))
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		return token != "" && strings.TrimSpace(value) == token || strings.Contains(value, "ocx_admin_")
	})
}

// direct keeps a client from sending its requests for this machine to an outbound proxy.
func direct(environ []string, proxyURL string) []string {
	address, err := url.Parse(proxyURL)
	except := cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))
	if err != nil || except == "*" {
		return environ
	}
	except = strings.TrimPrefix(except+","+address.Hostname(), ",")
	environ = slices.DeleteFunc(environ, func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "NO_PROXY=") })
	return append(environ, "NO_PROXY="+except, "no_proxy="+except)
}

// flagValue returns what a client's arguments give for a flag, in any of its spellings.
func flagValue(args []string, long, short string) (value string) {
	for i, arg := range args {
		switch {
		case arg == "--":
			return value
		case (arg == long || short != "" && arg == short) && i+1 < len(args):
			value = args[i+1]
		case strings.HasPrefix(arg, long+"="):
			value = arg[len(long)+1:]
		case short != "" && strings.HasPrefix(arg, short):
			value = strings.TrimPrefix(arg[len(short):], "=")
		}
	}
	return value
}

func planCodex(ctx context.Context, d *dataPlane, args, inherited []string) (allArgs, environ []string, err error) {
	listed, err := d.codexCatalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	state := codex.Inspect(os.Getenv)
	routed, own := splitModels(ctx, d.cfg, state, listed)
	models := slices.Concat(routed, own)
	if d.cfg.DefaultProvider == config.BuiltinName {
		models = slices.Concat(own, routed)
	}
	launch := codex.Launch{Proxy: d.Proxy, Key: d.key, Login: state.Login}
	chosen := flagValue(args, "--model", "-m")
	switch {
	case chosen != "" || flagValue(args, "--profile", "-p") != "":
	case own.Has(state.Model) || d.serves(state.Model):
		chosen = state.Model
	case len(models) == 0:
		return nil, nil, errNoModel
	case state.Model != "": // with none, Codex takes the catalog's first
		launch.Model = models[0].Slug
	}
	if m, _ := d.describe(chosen); m != nil && !models.Has(chosen) && !d.needsLogin(m.Name()) {
		m.Alias = chosen
		entries := codex.ParseCatalog(catalog.Codex([]catalog.Model{*m}, codex.OldestVersion))
		models = append(models, slices.DeleteFunc(entries, func(e codex.Model) bool { return e.Slug != chosen })...)
	}
	if len(models) > 0 {
		launch.Catalog = filepath.Join(d.Home, "codex-catalog.json")
		err = models.Save(launch.Catalog)
	}
	return launch.Args(args), launch.Environ(inherited), err
}

func planClaude(_ context.Context, d *dataPlane, args, inherited []string) (allArgs, environ []string, err error) {
	state, settings := claude.Inspect(os.Getenv), d.cfg.ClaudeCode
	launch := claude.Launch{URL: d.URL, Key: d.key, LoggedIn: state.Account != nil, Config: settings}
	if launch.Model = cmp.Or(settings.Model, d.firstModel()); d.serves(catalog.FromPicker(d.cfg, state.Model)) {
		launch.Model = state.Model
	}
	chosen := cmp.Or(flagValue(args, "--model", ""), os.Getenv("ANTHROPIC_MODEL"), launch.Model)
	if chosen == "" {
		return nil, nil, errNoModel
	}
	launch.Model = cmp.Or(launch.Model, chosen)
	if slices.Contains([]string{"haiku", "sonnet", "opus", "fable"}, chosen) {
		chosen = "claude-" + chosen // as Claude Code spells it out
	}
	if m, _ := d.describe(route.ClaudeName(d.cfg, d.known, chosen)); m != nil {
		launch.Window = m.Window()
	}
	return args, launch.Environ(inherited), nil
}
