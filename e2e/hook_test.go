package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"opencodex/internal/fake"
)

const hookPrompt = "Make the marker files."

// A hookRig is an agent that tries to make the files 0 and 1, and a reviewer that allows only the first.
type hookRig struct {
	*proxy
	agent, judge *fake.Server
	outside      string
}

func newHookRig(t *testing.T, call func(id, path string) fake.Call) hookRig {
	r := hookRig{agent: fake.Chat(t), judge: judging(t, allowing, denying), outside: t.TempDir()}
	for i := range 2 {
		r.agent.Script(fake.Reply{Calls: []fake.Call{call(fmt.Sprint("c", i), fmt.Sprintf("%s/%d", r.outside, i))}})
	}
	r.agent.Script(fake.Reply{Text: "Done."})
	provider, _, _ := strings.Cut(model, "/")
	r.proxy = startProxy(t, reviewedBy(chatProvider(r.judge), object{provider: chatProvider(r.agent)}))
	return r
}

// install names the proxy's home folder to this one command: the client's environment does not have it.
func (r hookRig) install(u user, client string) {
	if out := u.run(r.t, "env", "OPENCODEX_HOME="+r.home, binary, "hook", "install", client); out.exit != 0 {
		r.t.Fatalf("hook install exited with %d: %s", out.exit, out.stderr)
	}
}

func (r hookRig) wantOnlyTheAllowedCallRan(kind string) {
	t := r.t
	wantExists(t, r.outside+"/0", true)
	wantExists(t, r.outside+"/1", false)
	review := received(t, r.judge, 2)[0].Text("user")
	wantText(t, "the review", review, `user: "`+hookPrompt+`"`, r.outside+"/0", `"tool":"`+kind+`"`)
	if n := strings.Count(review, "] user: "); n != 1 {
		t.Errorf("the review has %d entries of the user's, want 1:\n%s", n, review)
	}
	wantText(t, "the denied call's result", received(t, r.agent, 3)[2].Results()[1].Text, "rejected this action. Nobody asked for that.")
	wantText(t, "the audit trail", r.call("GET", "/api/approval/logs", ""), `"caller":"hooks"`)
}

func TestClaudeCodeObeysTheHook(t *testing.T) {
	type testCase struct {
		kind string
		call func(id, path string) fake.Call
	}
	table(t, map[string]testCase{
		"Bash": {"exec_command", func(id, path string) fake.Call { return claudeShell(id, "touch "+path) }},
		"Write": {"apply_patch", func(id, path string) fake.Call {
			return fake.Call{ID: id, Name: "Write", Args: toJSON(object{"file_path": path, "content": "x"})}
		}},
	}, func(t *testing.T, tc testCase) {
		r := newHookRig(t, tc.call)
		c := newClaude(t, r.proxy)
		r.install(c.user, "claude")
		out := c.run(t, client(t, "claude"), "--permission-mode", "default", "-p", hookPrompt)
		wantText(t, "Claude Code's output", out.stdout+out.stderr, "Done.")
		r.wantOnlyTheAllowedCallRan(tc.kind)
	})
}

func TestCodexObeysTheHook(t *testing.T) {
	t.Parallel()
	r := newHookRig(t, func(id, path string) fake.Call {
		return fake.Call{ID: id, Name: "exec_command", Args: toJSON(object{
			"cmd": "touch " + path, "login": false, "yield_time_ms": 30_000, "sandbox_permissions": "require_escalated", "justification": "It is outside the workspace.",
		})}
	})
	c := newCodex(t, r.proxy, codexSetup{catalog: true})
	settings := filepath.Join(c.home, ".codex", "config.toml")
	writeFile(t, settings, strings.Replace(readFile(t, settings), `approval_policy = "never"`, "approval_policy = \"on-request\"\napprovals_reviewer = \"auto_review\"", 1))
	r.install(c.user, "codex")
	c.wantAnswer("Done.", "--dangerously-bypass-hook-trust", hookPrompt)
	r.wantOnlyTheAllowedCallRan("exec_command")
	wantNoText(t, "the audit trail", r.call("GET", "/api/approval/logs", ""), "codexAutoReview")
}
