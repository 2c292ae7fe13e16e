package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"opencodex/internal/git"
)

func gitCommands() []*cobra.Command {
	return []*cobra.Command{reviewCommand(), worktreeCommand(), applyCommand(), taskCommand()}
}

// openRepo opens the checkout that holds the working folder. Git gets neither the admin token nor a configured key.
func openRepo(ctx context.Context) (*git.Repo, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	_, store, err := openStore()
	if err != nil {
		return nil, err
	}
	return git.Open(ctx, dir, keylessEnviron(store.Snapshot()))
}

// progress shows a spinner and the time taken on stderr, if that is a terminal.
// Calling stop, once or more, clears the line.
func progress(cmd *cobra.Command, format string, args ...any) (stop func()) {
	out, ok := cmd.ErrOrStderr().(*os.File)
	if !ok || !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	label, start := strings.Join(strings.Fields(printable(fmt.Sprintf(format, args...))), " "), time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	var spinner sync.WaitGroup
	spinner.Go(func() {
		defer fmt.Fprint(out, "\r\x1b[K")
		for frame := 0; ; frame++ {
			line := fmt.Sprintf("%c %s %s", `|/-\`[frame%4], time.Since(start).Truncate(time.Second), label)
			if width, _, _ := term.GetSize(int(out.Fd())); width > 1 { // a line that wraps cannot be redrawn
				line = fmt.Sprintf("%.*s", width-1, line)
			}
			fmt.Fprint(out, "\r\x1b[K", line)
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	return func() {
		cancel()
		spinner.Wait()
	}
}

// reportApply prints what became of a patch, and fails unless that is a success. It reads the command's --check flag.
func reportApply(cmd *cobra.Command, outcome git.Outcome) error {
	check, _ := cmd.Flags().GetBool("check") // false for a command without it
	report(cmd, outcome, func() {
		var rows [][]string
		for i, paths := range [][]string{outcome.Applied, outcome.Conflicted, outcome.Skipped} {
			for _, path := range paths {
				rows = append(rows, []string{[]string{"applied", "conflicted", "skipped"}[i], path})
			}
		}
		table(cmd, rows...)
		switch {
		case outcome.Status != git.Success:
		case check:
			say(cmd, "The patch fits. Nothing was changed.")
		case len(outcome.Applied) == 0:
			say(cmd, "Nothing was changed: the files are already as the patch leaves them.")
		case outcome.Problem != "":
			say(cmd, "The patch did not fit as it was, so it was merged. The result is staged; see `git diff --cached`.")
		default:
			say(cmd, "The patch is applied and staged.")
		}
	})
	switch {
	case outcome.Status == git.Success:
		return nil
	case len(outcome.Conflicted) > 0:
		return &exitError{1, "the patch has conflicts; resolve the marked lines, then `git add` those files"}
	case outcome.Status == git.Partial:
		return &exitError{1, "only part of the patch was applied: " + printable(outcome.Problem)}
	}
	return &exitError{1, "nothing was changed: " + printable(outcome.Problem)}
}
