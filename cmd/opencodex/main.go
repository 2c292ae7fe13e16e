// Command opencodex lets Codex and Claude Code run on any model provider.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"opencodex/internal/localexec"
)

// version is set by the build.
var version = "dev"

func main() {
	localexec.ServeFileTool()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(os.Stderr, "opencodex:", err)
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "opencodex",
		Short:         "Run Codex and Claude Code on any model provider",
		Example:       "  opencodex init     # find your API keys and write a config\n  opencodex codex    # run Codex through the proxy",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("opencodex {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageErrorf(cmd, "%v", err) })
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up:", setupCommands()},
		{"Run:", slices.Concat(clientCommands(), lifecycleCommands())},
		{"Git:", gitCommands()},
		{"Manage:", manageCommands()},
		{"Guard:", append(execCommands(), approvalCommand(), hookCommand())},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}
