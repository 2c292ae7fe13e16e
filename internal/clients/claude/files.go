package claude

import (
	"cmp"
	"os"
	"path/filepath"

	"opencodex/internal/config"
	"opencodex/internal/jsonx"
)

// HomeVariable is the environment variable that moves Claude Code's files.
const HomeVariable = "CLAUDE_CONFIG_DIR"

// SettingsPath returns where the user's settings.json is, or "" if the environment does not say.
func SettingsPath(getenv func(string) string) string {
	if dir := getenv(HomeVariable); dir != "" {
		return filepath.Join(dir, "settings.json")
	}
	if user := config.UserHome(getenv); user != "" {
		return filepath.Join(user, ".claude", "settings.json")
	}
	return ""
}

// State is what Claude Code's own files say.
type State struct {
	Model   string    `json:"model"` // the one last picked
	Account *struct{} `json:"oauthAccount"`
}

// Inspect reads Claude Code's files. One that is missing or broken says nothing.
func Inspect(getenv func(string) string) State {
	read := func(path ...string) (s State) {
		if data, err := os.ReadFile(filepath.Join(path...)); err == nil {
			_ = jsonx.Decode(data, &s)
		}
		return s
	}
	return State{
		Model:   read(SettingsPath(getenv)).Model,
		Account: read(cmp.Or(getenv(HomeVariable), config.UserHome(getenv)), ".claude.json").Account,
	}
}
