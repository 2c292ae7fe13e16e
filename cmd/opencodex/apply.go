package main

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"opencodex/internal/git"
)

func applyCommand() *cobra.Command {
	var opts git.ApplyOptions
	cmd := withJSON(&cobra.Command{
		Use:     "apply FILE|-",
		Short:   "Merge a patch into this checkout, and stage it",
		Example: "  opencodex apply fix.patch\n  opencodex apply fix.patch --check\n  git show 1a2b3c | opencodex apply -R -",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			outcome, err := applyFile(cmd, args[0], opts)
			if err != nil {
				outcome = git.Outcome{Status: git.Failed, Problem: err.Error()}
			}
			return reportApply(cmd, outcome)
		},
	})
	cmd.Flags().BoolVar(&opts.Check, "check", false, "only see whether it fits as it is; change nothing")
	cmd.Flags().BoolVarP(&opts.Reverse, "reverse", "R", false, "undo the patch")
	return cmd
}

func applyFile(cmd *cobra.Command, name string, opts git.ApplyOptions) (git.Outcome, error) {
	repo, err := openRepo(cmd.Context())
	if err != nil {
		return git.Outcome{}, err
	}
	// A read of a terminal or a pipe cannot be interrupted, so Ctrl-C leaves it to end with the process.
	var patch []byte
	read := make(chan error, 1)
	go func() {
		var err error
		patch, err = readPatchFile(cmd.InOrStdin(), name)
		read <- err
	}()
	select {
	case <-cmd.Context().Done():
		err = context.Cause(cmd.Context())
	case err = <-read:
	}
	if err != nil {
		return git.Outcome{}, err
	}
	defer progress(cmd, "Trying the patch")()
	return repo.Apply(cmd.Context(), patch, opts)
}

func readPatchFile(in io.Reader, name string) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	return io.ReadAll(io.LimitReader(in, git.MaxPatchBytes+1))
}
