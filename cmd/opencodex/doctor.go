package main

import (
	"os"

	"github.com/spf13/cobra"

	"opencodex/internal/doctor"
)

func doctorCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:     "doctor",
		Short:   "Say what is wrong and how to mend it",
		Example: "  opencodex doctor\n  opencodex doctor --json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			result := doctor.Examine(cmd.Context(), version, os.Getenv)
			report(cmd, result, func() {
				var rows [][]string
				for _, f := range result.Findings {
					rows = append(rows, []string{string(f.Level), f.Check, f.Message})
				}
				table(cmd, rows...)
			})
			if !result.OK {
				return &exitError{code: 1}
			}
			return nil
		},
	})
}
