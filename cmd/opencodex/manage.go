package main

import "github.com/spf13/cobra"

func manageCommands() []*cobra.Command { return []*cobra.Command{} }
