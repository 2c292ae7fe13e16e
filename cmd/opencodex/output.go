package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"opencodex/internal/jsonx"
)

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageErrorf(cmd, "usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// parent makes a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usageErrorf(cmd, "%s has no command %q", use, args[0])
		}
		return cmd.Help()
	}}
	for _, child := range children {
		cmd.AddCommand(child)
		if first, _, _ := strings.Cut(child.Example, "\n"); first != "" {
			cmd.Example = strings.TrimPrefix(cmd.Example+"\n"+first, "\n")
		}
	}
	return cmd
}

// withJSON gives a command the --json flag that report obeys.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json") // a command without the flag prints text
	return on
}

// report prints a result: as JSON under --json, else by calling text.
func report[T any](cmd *cobra.Command, result T, text func()) {
	if !wantsJSON(cmd) {
		text()
		return
	}
	out := jsontext.Value(jsonx.Marshal(result))
	_ = out.Indent(jsontext.WithIndent("  ")) // it was just marshalled
	fmt.Fprintf(cmd.OutOrStdout(), "%s\n", out)
}

// say prints a line for a person.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.OutOrStdout(), printable(fmt.Sprintf(format, args...)))
}

// table prints rows in columns.
func table(cmd *cobra.Command, rows ...[]string) {
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	oneLine := strings.NewReplacer("\n", `\n`, "\t", " ")
	for _, row := range rows {
		for i, cell := range row {
			if i > 0 {
				fmt.Fprint(w, "\t")
			}
			fmt.Fprint(w, printable(oneLine.Replace(cell)))
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // nobody is left to tell
}

// printable keeps text from elsewhere, such as a model's, from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
