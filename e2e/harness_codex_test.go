package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"opencodex/internal/fake"
)

const codexVersion = "0.177.3"

// A codexSetup says how Codex is pointed at the proxy.
type codexSetup struct {
	model string // default: the constant model
	// rootKey selects openai_base_url in place of a provider table. Codex then
	// tries a WebSocket first and compacts remotely.
	rootKey bool
	catalog bool
	tables  string // more TOML tables
}

// A codex is the real CLI, in its own workspace-write sandbox.
type codex struct {
	user
	*tap
	t *testing.T
}

func newCodex(t *testing.T, p *proxy, setup codexSetup) codex {
	t.Helper()
	c := codex{user: newUser(t), tap: newTap(t, p.URL), t: t}
	base := c.url + "/v1"
	config := fmt.Sprintf(`model = %q
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
`, cmp.Or(setup.model, model))
	if setup.rootKey {
		config += fmt.Sprintf("openai_base_url = %q\n", base)
		if setup.catalog {
			path := filepath.Join(c.home, "catalog.json")
			writeFile(t, path, p.call("GET", "/v1/models?client_version="+codexVersion, ""))
			config += fmt.Sprintf("model_catalog_json = %q\n", path)
		}
	} else {
		config += fmt.Sprintf(`model_provider = "opencodex"
[model_providers.opencodex]
name = "opencodex"
wire_api = "responses"
base_url = %q
`, base)
		if setup.catalog {
			config += fmt.Sprintf("model_catalog_url = %q\n", base+"/models")
		}
	}
	writeFile(t, filepath.Join(c.home, ".codex", "config.toml"), config+setup.tables)
	return c
}

// withAndWithoutCatalog runs test twice, as parallel subtests.
func withAndWithoutCatalog(t *testing.T, test func(*testing.T, codexSetup)) {
	t.Parallel()
	for name, catalog := range map[string]bool{"catalog": true, "bare": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, codexSetup{catalog: catalog})
		})
	}
}

// A codexTurn is what `codex exec --json` reported.
type codexTurn struct {
	outcome
	answer, failure string
	usage           fake.Usage
}

// try runs one turn, which may fail.
func (c codex) try(args ...string) codexTurn {
	c.t.Helper()
	args = append([]string{"exec", "--json", "--skip-git-repo-check"}, args...)
	turn := codexTurn{outcome: c.run(c.t, client(c.t, "codex"), args...)}
	for line := range strings.Lines(turn.stdout) {
		event := fromJSON[struct {
			Type  string
			Item  struct{ Type, Text string }
			Error struct{ Message string }
			Usage struct {
				Input      int `json:"input_tokens"`
				Cached     int `json:"cached_input_tokens"`
				CacheWrite int `json:"cache_write_input_tokens"`
				Output     int `json:"output_tokens"`
				Reasoning  int `json:"reasoning_output_tokens"`
			}
		}](c.t, line)
		switch {
		case event.Type == "item.completed" && event.Item.Type == "agent_message":
			turn.answer = event.Item.Text
		case event.Type == "turn.completed":
			turn.usage = fake.Usage(event.Usage)
		case event.Type == "turn.failed":
			turn.failure = event.Error.Message
		}
	}
	return turn
}

// wantAnswer runs one turn, which must end in this answer.
func (c codex) wantAnswer(answer string, args ...string) codexTurn {
	c.t.Helper()
	turn := c.try(args...)
	if turn.exit != 0 || turn.answer != answer {
		c.t.Fatalf("Codex exited with %d and the answer %q, want %q\n%s\n%s", turn.exit, turn.answer, answer, turn.stdout, turn.stderr)
	}
	return turn
}

// codexShell is a call to Codex's shell tool that waits for the command to end.
func codexShell(id, command string) fake.Call {
	return fake.Call{ID: id, Name: "exec_command", Args: toJSON(object{"cmd": command, "login": false, "yield_time_ms": 30_000})}
}
