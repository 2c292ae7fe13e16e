package main

import (
	"context"

	"github.com/spf13/cobra"
)

func setupCommands() []*cobra.Command {
	return []*cobra.Command{initCommand(), loginCommand(), logoutCommand(), doctorCommand(), serviceCommand()}
}

// typed waits for read to return what the user types, or for an interrupt. The read ends with the process.
func typed(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", &exitError{code: 130}
	}
}
