//go:build unix

package main

import (
	"fmt"
	"syscall"
)

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// become replaces this process, so the program has its terminal, its signals and its exit code.
func become(path string, args, environ []string) error {
	return fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, append([]string{path}, args...), environ))
}
