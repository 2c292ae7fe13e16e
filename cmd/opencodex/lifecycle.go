package main

import "github.com/spf13/cobra"

func lifecycleCommands() []*cobra.Command { return []*cobra.Command{startCommand()} }
