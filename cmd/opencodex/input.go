package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// await returns what read does, or the cause if ctx ends first. A read of a
// terminal or a pipe cannot be interrupted, so it is left to end with the process.
func await[T any](ctx context.Context, read func() (T, error)) (zero T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// typed awaits the user's answer to a question. An interrupt ends the command without a word.
func typed(ctx context.Context, read func() (string, error)) (string, error) {
	text, err := await(ctx, read)
	if ctx.Err() != nil {
		return "", &exitError{code: exitInterrupted}
	}
	return text, err
}

// textOrStdin returns an argument or, for "-", standard input up to one byte past limit.
func textOrStdin(cmd *cobra.Command, arg string, limit int64) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	data, err := await(cmd.Context(), func() ([]byte, error) { return io.ReadAll(io.LimitReader(cmd.InOrStdin(), limit+1)) })
	if cmd.Context().Err() != nil {
		return "", errors.New("interrupted")
	}
	return string(data), err
}
