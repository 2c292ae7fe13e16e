package main

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"opencodex/internal/jsonx"
)

// An exitError ends the program with a code other than 1. With no message it prints nothing.
type exitError struct {
	code    int
	message string
}

func (e *exitError) Error() string { return e.message }

const exitUsage = 2

func usageErrorf(cmd *cobra.Command, format string, args ...any) error {
	return &exitError{exitUsage, fmt.Sprintf(format, args...) + "\nSee: " + cmd.CommandPath() + " --help"}
}

// flagErrorsExit words a bad flag for a person. Scripts expect another code than exitUsage from some commands.
func flagErrorsExit(code int) func(*cobra.Command, error) error {
	return func(cmd *cobra.Command, err error) error {
		if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
			if want, known := map[string]string{
				"bool":     "true or false",
				"int":      "a whole number",
				"uint":     "a whole number, 0 or more",
				"uint16":   "a whole number from 0 to 65535",
				"duration": "a time with its unit, such as 90s or 10m",
			}[bad.GetFlag().Value.Type()]; known {
				err = fmt.Errorf("--%s must be %s, not %q", bad.GetFlag().Name, want, bad.GetValue())
			}
		}
		return &exitError{code, usageErrorf(cmd, "%v", err).Error()}
	}
}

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
