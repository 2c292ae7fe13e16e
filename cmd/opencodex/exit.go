package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The exit codes beside 0 and 1. Scripts and the clients depend on them.
const (
	exitUsage       = 2
	exitBlocked     = 2 // by which a hook refuses a call without printing a decision
	exitFindings    = 3
	exitMissing     = 4 // as the API's 404
	exitConflict    = 5 // as the API's 409
	exitBadFlag     = 64
	exitNoProgram   = 127
	exitInterrupted = 130
)

// An exitError ends the program with a code other than 1. With no message it prints nothing.
type exitError struct {
	code    int
	message string
}

func (e *exitError) Error() string { return e.message }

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

// missingf is the error for something that does not exist.
func missingf(format string, args ...any) error {
	return &exitError{exitMissing, fmt.Sprintf(format, args...)}
}
