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
	"opencodex/internal/instance"
	"opencodex/internal/redact"
	"opencodex/internal/route"
	"opencodex/management"
)

const exitNoProgram = 127

var errNoModel = errors.New("opencodex has no model to offer yet; run `opencodex init` to find your API keys, or `opencodex doctor` if you have done so")

// A planner returns a client's arguments and environment.
type planner func(ctx context.Context, d *dataPlane, args, inherited []string) (allArgs, environ []string, err error)

// A client is a program that we can run through the proxy.
type client struct{ program, title, npmPackage string }

func codexClient() client  { return client{"codex", "Codex", "@openai/codex"} }
func claudeClient() client { return client{"claude", "Claude Code", "@anthropic-ai/claude-code"} }

func clientCommands() []*cobra.Command {
	return []*cobra.Command{
		codexClient().command(`exec -m deepseek/deepseek-chat "fix the tests"`, planCodex),
		claudeClient().command(`--model deepseek/deepseek-chat -p "fix the tests"`, planClaude),
	}
}

func (c client) command(example string, plan planner) *cobra.Command {
	return &cobra.Command{
		Use:                c.program + " [ARGS...]",
		Short:              "Run " + c.title + " through the proxy, starting that if needed",
		Example:            fmt.Sprintf("  opencodex %[1]s\n  opencodex %[1]s %s", c.program, example),
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			home, store, err := openStore()
			if err != nil {
				return err
			}
			path, err := c.find(store)
			if err != nil && len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
				return cmd.Help()
			} else if err != nil {
				return err
			}
			plane, err := connect(cmd, home, store)
			if err != nil {
				return err
			}
			args, environ, err := plan(cmd.Context(), plane, args, direct(clientEnviron(), plane.URL))
			if err != nil {
				return err
			}
			return become(path, args, environ)
		},
	}
}

// find returns the client's path, or what keeps it from running.
func (c client) find(store *config.Store) (string, error) {
	if !store.Exists() {
		return "", errors.New("there is no config yet; run `opencodex init` to find your API keys and write one")
	}
	path, err := exec.LookPath(c.program)
	if err != nil {
		return "", &exitError{exitNoProgram, fmt.Sprintf("%s is not on PATH; install it with `npm install -g %s`", c.program, c.npmPackage)}
	}
	return path, nil
}

// ensureUnwired starts the proxy for a command that needs one. It says so, and leaves Codex's config alone.
func ensureUnwired(cmd *cobra.Command, home string) (*instance.Running, error) {
	running, started, err := ensure(cmd.Context(), home, "--no-wire")
	if err == nil && started {
		fmt.Fprintf(cmd.ErrOrStderr(), "Started opencodex on %s; `opencodex stop` ends it.\n", running.URL)
	}
	return running, err
}

// connect starts the proxy unless it runs, and asks for its models.
func connect(cmd *cobra.Command, home string, store *config.Store) (*dataPlane, error) {
	if _, err := ensureUnwired(cmd, home); err != nil {
		return nil, err
	}
	plane, err := reach(cmd.Context(), home, store.Snapshot())
	if err != nil {
		return nil, err
	}
	return plane, plane.loadModels(cmd.Context())
}

// clientEnviron is our environment without the admin token, under any name: a model runs commands in it.
func clientEnviron() []string {
	token := strings.TrimSpace(os.Getenv(management.TokenVariable))
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		return token != "" && strings.TrimSpace(value) == token || strings.Contains(value, management.TokenPrefix)
	})
}

// keylessEnviron is clientEnviron without any key that the config names, for a program that nobody watches.
func keylessEnviron(cfg *config.Snapshot) []string {
	secrets := cfg.Secrets(os.Getenv)
	return slices.DeleteFunc(clientEnviron(), func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(secrets, func(secret string) bool {
			return strings.TrimSpace(value) == secret || len(secret) >= redact.MinSecret && strings.Contains(value, secret)
		})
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
	launch, _, err := codexLaunch(ctx, d, args, filepath.Join(d.Home, "codex-catalog.json"))
	return launch.Args(args), launch.Environ(inherited), err
}

// codexLaunch also saves the catalog, and names the model that will run unless args choose a profile.
func codexLaunch(ctx context.Context, d *dataPlane, args []string, catalogPath string) (launch codex.Launch, model string, err error) {
	listed, err := d.codexCatalog(ctx)
	if err != nil {
		return launch, "", err
	}
	state := codex.Inspect(os.Getenv)
	routed, own := splitModels(ctx, d.cfg, state, listed)
	models := slices.Concat(routed, own)
	if d.cfg.DefaultProvider == config.BuiltinName {
		models = slices.Concat(own, routed)
	}
	launch = codex.Launch{Proxy: d.Proxy, Key: d.key, Login: state.Login}
	chosen := flagValue(args, "--model", "-m")
	switch {
	case chosen != "" || flagValue(args, "--profile", "-p") != "":
	case own.Has(state.Model) || d.serves(state.Model):
		chosen = state.Model
	case len(models) == 0:
		return launch, "", errNoModel
	case state.Model != "": // with none, Codex takes the catalog's first
		launch.Model = models[0].Slug
	}
	if m, _ := d.describe(chosen); m != nil && !models.Has(chosen) && !d.needsLogin(m.Name()) {
		m.Alias = chosen
		entries := codex.ParseCatalog(catalog.Codex([]catalog.Model{*m}, codex.OldestVersion))
		models = append(models, slices.DeleteFunc(entries, func(e codex.Model) bool { return e.Slug != chosen })...)
	}
	if len(models) > 0 {
		launch.Catalog, chosen = catalogPath, cmp.Or(chosen, models[0].Slug)
		err = models.Save(catalogPath)
	}
	return launch, chosen, err
}

func planClaude(_ context.Context, d *dataPlane, args, inherited []string) (allArgs, environ []string, err error) {
	launch, _, err := claudeLaunch(d, args)
	return args, launch.Environ(inherited), err
}

// claudeLaunch also names the model that will run.
func claudeLaunch(d *dataPlane, args []string) (launch claude.Launch, model string, err error) {
	state, settings := claude.Inspect(os.Getenv), d.cfg.ClaudeCode
	launch = claude.Launch{URL: d.URL, Key: d.key, LoggedIn: state.Account != nil, Config: settings}
	if launch.Model = cmp.Or(settings.Model, d.firstModel()); d.serves(catalog.FromPicker(d.cfg, state.Model)) {
		launch.Model = state.Model
	}
	chosen := cmp.Or(flagValue(args, "--model", ""), os.Getenv("ANTHROPIC_MODEL"), launch.Model)
	if chosen == "" {
		return launch, "", errNoModel
	}
	launch.Model, model = cmp.Or(launch.Model, chosen), chosen
	if slices.Contains([]string{"haiku", "sonnet", "opus", "fable"}, chosen) {
		chosen = "claude-" + chosen // as Claude Code spells it out
	}
	if m, _ := d.describe(route.ClaudeName(d.cfg, d.known, chosen)); m != nil {
		launch.Window = m.Window()
	}
	return launch, model, nil
}
