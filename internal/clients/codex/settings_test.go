package codex

import (
	"os"
	"testing"
)

func TestWorktreeRootFollowsCodexsConfig(t *testing.T) {
	home := t.TempDir()
	for config, want := range map[string]string{
		"": home + "/worktrees",
		"\ufeff[desktop]\r\ngit-worktree-root = '/srv/trees'\r\n": "/srv/trees",
		"desktop.git-worktree-root = 'trees'":                     "",
		"[desktop":                                                "",
	} {
		if err := os.WriteFile(home+"/config.toml", []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := WorktreeRoot(home); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v; want %q", config, got, err, want)
		}
	}
}
