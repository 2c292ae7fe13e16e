package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"opencodex/internal/fake"
)

const turnRoute = "POST /v1/responses"

// Each command waits for the other's file, so run one after the other the first would give up.
func TestCodexRunsTwoShellCallsAtOnce(t *testing.T) {
	withAndWithoutCatalog(t, func(t *testing.T, setup codexSetup) {
		meet := func(mine, other string) fake.Call {
			return codexShell("call_"+mine, fmt.Sprintf(
				`touch %[1]s; for i in $(seq 200); do [ -e %[2]s ] && echo %[1]s met %[2]s && break; sleep 0.1; done`, mine, other))
		}
		p, upstream := startChat(t,
			fake.Reply{Reasoning: "Both can run together.", Text: "Starting both.", Calls: []fake.Call{meet("a", "b"), meet("b", "a")}},
			fake.Reply{Text: "They met."})
		newCodex(t, p, setup).wantAnswer("They met.", "Run both.")

		last := received(t, upstream, 2)[1]
		results := last.Results()
		if len(results) != 2 {
			t.Fatalf("results = %q, want two", results)
		}
		wantText(t, "the first result", results[0].Text, "a met b")
		wantText(t, "the second result", results[1].Text, "b met a")
		if m := last.Messages[len(last.Messages)-3]; m.Text != "Starting both." || len(m.Calls) != 2 {
			t.Errorf("the model's turn came back as %+v, want its text and both calls in one message", m)
		}
	})
}

// awkward holds what a careless round trip through JSON would change.
const awkward = "say \"hi\" \\n C:\\new\\u0041\n\ttab <b>&amp;</b> $HOME `id` 'x'\n\nnaïve 日本語 🦀 \u2028 end  \n{\"input\":\"x\"}\n"

func addFilePatch(name, content string) string {
	added := "+" + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
	return "*** Begin Patch\n*** Add File: " + name + "\n" + added + "\n*** End Patch\n"
}

func (c codex) wantFile(name, content string) {
	c.t.Helper()
	if got := readFile(c.t, filepath.Join(c.work, name)); got != content {
		c.t.Errorf("%s holds %q, want %q", name, got, content)
	}
}

func TestCodexPatchLandsByteForByte(t *testing.T) {
	withAndWithoutCatalog(t, func(t *testing.T, setup codexSetup) {
		patch := addFilePatch("notes.txt", awkward)
		call := fake.Call{ID: "call_1", Name: "apply_patch", Args: toJSON(object{"input": patch})}
		if !setup.catalog { // Codex then offers no patch tool, and takes patches through the shell
			call = codexShell("call_1", "apply_patch <<'EOF'\n"+patch+"EOF\n")
		}
		p, upstream := startChat(t, fake.Reply{Calls: []fake.Call{call}}, fake.Reply{Text: "Patched."})
		c := newCodex(t, p, setup)
		c.wantAnswer("Patched.", "Write the notes.")

		c.wantFile("notes.txt", awkward)
		requests := received(t, upstream, 2)
		tool, offered := requests[0].Tool("apply_patch")
		if offered != setup.catalog {
			t.Errorf("apply_patch offered = %v, want %v", offered, setup.catalog)
		}
		if setup.catalog {
			wantText(t, "the tool's description", tool.Description, "*** Begin Patch")
			wantText(t, "the system prompt", requests[0].Text("system"), "*** Begin Patch")
		}
	})
}

func TestCodexCallsAnMCPTool(t *testing.T) {
	withAndWithoutCatalog(t, func(t *testing.T, setup codexSetup) {
		// Codex may offer the tool at once, or only after a search for it.
		step := fake.Reply{Compute: func(r fake.Request) fake.Reply {
			results := r.Results()
			tool, offered := r.Tool(mcpTool)
			switch {
			case offered && !strings.Contains(fmt.Sprint(results), "QUIET WORDS"):
				return fake.Reply{Calls: []fake.Call{{ID: "call_mcp", Name: tool.Name, Args: `{"text":"quiet words"}`}}}
			case offered:
				return fake.Reply{Text: "It shouted."}
			case len(results) == 0:
				return fake.Reply{Calls: []fake.Call{{ID: "call_search", Name: "tool_search", Args: `{"query":"shout"}`}}}
			default:
				return fake.Reply{Text: fmt.Sprint("No such tool after ", results)}
			}
		}}
		self, err := os.Executable()
		check(t, err)
		setup.tables = fmt.Sprintf("[mcp_servers.voice]\ncommand = %q\nargs = [%q]\nrequired = true\nstartup_timeout_sec = 60\n", self, mcpArgument)
		p, _ := startChat(t, step, step, step)
		newCodex(t, p, setup).wantAnswer("It shouted.", "Shout.")
	})
}

func TestCodexSurvivesRemoteCompaction(t *testing.T) {
	withAndWithoutCatalog(t, func(t *testing.T, setup codexSetup) {
		const summary = "Summary: the build is \"green\".\nNext: déployer."
		full := 260_000 // of the window that Codex assumes
		if setup.catalog {
			full = contextWindow - 1000
		}
		p, upstream := startChat(t,
			fake.Reply{Calls: []fake.Call{codexShell("call_1", "echo $((6*7))-lines")}, Usage: fake.Usage{Input: full, Output: 10}},
			fake.Reply{Text: summary, Usage: fake.Usage{Input: full, Output: 20}},
			fake.Reply{Text: "Carried on.", Usage: fake.Usage{Input: 500, Output: 5}})
		setup.rootKey = true
		c := newCodex(t, p, setup)
		c.wantAnswer("Carried on.", "Check the build.")

		requests := received(t, upstream, 3)
		wantText(t, "Codex's second request", c.exchanges(turnRoute)[1].body, `"compaction_trigger"`)
		wantText(t, "the request for a summary", string(requests[1].Body), "42-lines")
		wantText(t, "the history after compaction", requests[2].Text("user"), summary, "Check the build.")
		wantNoText(t, "the history after compaction", string(requests[2].Body), "42-lines")
	})
}

func TestCodexReportsTheProvidersTokenCount(t *testing.T) {
	withAndWithoutCatalog(t, func(t *testing.T, setup codexSetup) {
		p, _ := startChat(t,
			fake.Reply{Calls: []fake.Call{codexShell("call_1", "true")}, Usage: fake.Usage{Input: 1200, Cached: 1000, Output: 50, Reasoning: 30}},
			fake.Reply{Text: "Counted.", Usage: fake.Usage{Input: 1300, Cached: 1100, Output: 7, Reasoning: 2}})
		got := newCodex(t, p, setup).wantAnswer("Counted.", "Count.").usage
		if want := (fake.Usage{Input: 2500, Cached: 2100, Output: 57, Reasoning: 32}); got != want {
			t.Errorf("Codex counted %+v, want %+v", got, want)
		}
	})
}

// With no entry of its own, this name inherits code mode and the lite shape from Codex's bundled catalog.
func TestCodexEditsInCodeModeWithTheLiteShape(t *testing.T) {
	t.Parallel()
	script := fmt.Sprintf(`await tools.apply_patch(%s);
text((await tools.exec_command({cmd: "echo $((6*7))-lines", login: false, yield_time_ms: 30000})).output);`, toJSON(addFilePatch("notes.txt", awkward)))
	script = "// @exec: {\"yield_time_ms\": 60000}\n" + script
	p, upstream := startChat(t,
		fake.Reply{Calls: []fake.Call{{ID: "call_1", Name: "exec", Args: toJSON(object{"input": script})}}},
		fake.Reply{Text: "Scripted."})
	c := newCodex(t, p, codexSetup{model: "acme/gpt-5.6-sol"})
	c.wantAnswer("Scripted.", "Write the notes.")

	requests := received(t, upstream, 2)
	wantText(t, "Codex's request", c.exchanges(turnRoute)[0].body, `"additional_tools"`)
	if tool, _ := requests[0].Tool("exec"); tool.Name != "exec" {
		t.Errorf("the script tool is offered as %q, want exec", tool.Name)
	}
	wantText(t, "the script's result", fmt.Sprint(requests[1].Results()), "42-lines")
	c.wantFile("notes.txt", awkward)
}

func TestCodexFallsBackFromWebSocketAtOnce(t *testing.T) {
	withAndWithoutCatalog(t, func(t *testing.T, setup codexSetup) {
		p, _ := startChat(t, fake.Reply{Text: "Over HTTP."})
		setup.rootKey = true
		c := newCodex(t, p, setup)
		c.wantAnswer("Over HTTP.", "Hello.")
		if got := c.exchanges("GET /v1/responses"); len(got) != 1 || got[0].status != http.StatusUpgradeRequired {
			t.Errorf("handshakes = %+v, want one, answered with 426", got)
		}
	})
}

func TestCodexStopsAtOnceOnAMistakeInTheSetUp(t *testing.T) {
	t.Parallel()
	upstream := fake.Chat(t, fake.Reply{Text: "Fine."})
	keyFrom := func(variable string) object {
		provider := chatProvider(upstream)
		provider["apiKey"] = "${" + variable + "}"
		return provider
	}
	p := startProxy(t, object{
		"defaultProvider": "acme",
		"providers":       object{"acme": keyFrom("ACME_KEY"), "keyless": keyFrom("UNSET_KEY")},
	}, "ACME_KEY="+providerKey)

	for name, cause := range map[string]string{"typo/coder": "typo/coder", "keyless/coder": "UNSET_KEY"} {
		c := newCodex(t, p, codexSetup{model: name})
		turn := c.try("Hello.")
		if attempts := len(c.exchanges(turnRoute)); turn.exit != 1 || attempts != 1 {
			t.Errorf("%s: Codex exited with %d after %d attempts, want 1 after 1", name, turn.exit, attempts)
		}
		wantText(t, "Codex's message", turn.failure, cause)
	}
	received(t, upstream, 0)
	newCodex(t, p, codexSetup{}).wantAnswer("Fine.", "Hello.")
}

func TestCodexAcceptsOurCatalog(t *testing.T) {
	t.Parallel()
	p, _ := startChat(t)
	c := newCodex(t, p, codexSetup{rootKey: true, catalog: true})
	wantText(t, "Codex's version", c.run(t, client(t, "codex"), "--version").stdout, codexVersion)
	out := c.run(t, client(t, "codex"), "debug", "models")
	if out.exit != 0 {
		t.Fatalf("codex debug models exited with %d: %s", out.exit, out.stderr)
	}
	type entry struct {
		Slug   string
		Window int    `json:"context_window"`
		Patch  string `json:"apply_patch_tool_type"`
	}
	got := fromJSON[struct{ Models []entry }](t, out.stdout).Models
	if want := (entry{model, contextWindow, "freeform"}); !slices.Contains(got, want) {
		t.Errorf("Codex read %+v, want %+v among them", got, want)
	}
}
