package main

import (
	"github.com/spf13/cobra"
)

func setupCommands() []*cobra.Command {
	return []*cobra.Command{initCommand(), loginCommand(), logoutCommand(), doctorCommand(), serviceCommand()}
}
