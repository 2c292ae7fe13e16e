// Package clients holds what is true of Codex and Claude Code together. Each has a package of its own below this one.
package clients

import (
	"path/filepath"

	"opencodex/internal/clients/claude"
	"opencodex/internal/clients/codex"
)

// Homes are the clients' folders, for a sandbox to hide. It knows the usual places, but not those that a variable names.
func Homes(getenv func(string) string) (homes []string) {
	if dir := getenv(claude.HomeVariable); dir != "" {
		abs, _ := filepath.Abs(dir) // on failure it is empty, and the sandbox refuses that
		homes = append(homes, abs)
	}
	if dir := codex.Home(getenv); dir != "" {
		homes = append(homes, dir)
	}
	return homes
}
