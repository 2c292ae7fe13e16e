package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"opencodex/e2e/internal/fakecursor"
	"opencodex/internal/fake"
)

// adapters lists every wire. Azure is a second server of the Responses wire.
var adapters = []string{"anthropic", "openai-responses", "google", "openai-chat", "cursor", "azure"}

// A backend is a scripted provider behind any adapter.
type backend struct {
	name, model string // as the config and a client write them
	entry       object
	play        func(...fake.Reply)
	requests    func() []fake.Request
	server      *fake.Server // nil for Cursor
}

// signatures returns those that b has made.
func (b backend) signatures() []string {
	if b.server == nil {
		return nil
	}
	return b.server.Signatures()
}

func newBackend(t *testing.T, adapter string) backend {
	name := "via-" + adapter
	if adapter == "cursor" {
		s := fakecursor.Start(func(fault error) { t.Error(fault) })
		t.Cleanup(s.Close)
		entry := cursorProvider(s, object{"models": []string{"kimi-k3"}})
		return backend{name, name + "/kimi-k3", entry, func(r ...fake.Reply) { s.Play(r...) }, s.Requests, nil}
	}
	kind := map[string]struct {
		start func(testing.TB, ...fake.Reply) *fake.Server
		model string
	}{
		"anthropic": {fake.Anthropic, "coder"}, "google": {fake.Gemini, "gemini-3-pro"}, "openai-chat": {fake.Chat, "coder"},
		"openai-responses": {fake.Responses, "coder"}, "azure": {fake.Responses, "coder"},
	}[adapter]
	s := kind.start(t)
	entry := merged(chatProvider(s), object{"adapter": adapter, "models": []string{kind.model}, "liveModels": false})
	if adapter == "azure" {
		entry["baseUrl"] = strings.TrimSuffix(s.URL, "/v1") + "/openai/v1"
	}
	return backend{name, name + "/" + kind.model, entry, func(r ...fake.Reply) { s.Script(r...) }, s.Requests, s}
}

func startBackends(t *testing.T, backends ...backend) *proxy {
	providers := object{}
	for _, b := range backends {
		providers[b.name] = b.entry
	}
	return startProxy(t, object{"defaultProvider": backends[0].name, "providers": providers, "websockets": true})
}

// onEveryAdapter runs test as a parallel subtest for each.
func onEveryAdapter(t *testing.T, test func(*testing.T, *proxy, backend)) {
	t.Parallel()
	for _, adapter := range adapters {
		t.Run(adapter, func(t *testing.T) {
			t.Parallel()
			b := newBackend(t, adapter)
			test(t, startBackends(t, b), b)
		})
	}
}

// wantNothingPrivate checks that b got nothing that is meant for the proxy or for another provider.
func (b backend) wantNothingPrivate(t *testing.T, others ...backend) {
	t.Helper()
	private := []string{callerKey, "ocxe1:", `"safeguards"`}
	for _, other := range others {
		if other.name != b.name {
			private = append(private, other.signatures()...)
		}
	}
	for i, r := range b.requests() {
		wantNoText(t, fmt.Sprintf("request %d to %s", i, b.name), toJSON(r.Header)+string(r.Body), private...)
	}
}

// An agent is any real client, with one conversation.
type agent struct {
	user
	*tap
	// ask runs a turn, which must end in answer.
	ask   func(model, prompt, answer string, resume bool)
	shell func(id, command string) fake.Call
	read  func(id, name string) fake.Call
	// replace puts lines in the place of the line old.
	replace func(id, name, old, lines string) fake.Call
}

var agents = map[string]func(*testing.T, *proxy) agent{
	"Codex":           func(t *testing.T, p *proxy) agent { return codexAgent(t, p, false) },
	"Codex WebSocket": func(t *testing.T, p *proxy) agent { return codexAgent(t, p, true) },
	"Claude Code":     claudeAgent,
}

func codexAgent(t *testing.T, p *proxy, socket bool) agent {
	c := newCodex(t, p, codexSetup{catalog: true, tables: fmt.Sprintf("supports_websockets = %v\nexperimental_bearer_token = %q\n", socket, callerKey)})
	return agent{
		user: c.user, tap: c.tap, shell: codexShell,
		ask: func(model, prompt, answer string, resume bool) {
			args := []string{"-m", model, "-c", "model_reasoning_effort=high"}
			if resume {
				args = append(args, "resume", "--last")
			}
			c.wantAnswer(answer, append(args, prompt)...)
			if posts := len(c.exchanges(turnRoute)); (posts == 0) != socket {
				t.Fatalf("Codex sent %d turns over HTTP, with WebSocket = %v", posts, socket)
			}
		},
		read: func(id, name string) fake.Call { return codexShell(id, "cat "+name) },
		replace: func(id, name, old, lines string) fake.Call {
			patch := strings.Replace(addFilePatch(name, lines), "Add File: "+name+"\n", "Update File: "+name+"\n@@\n-"+old, 1)
			return fake.Call{ID: id, Name: "apply_patch", Args: toJSON(object{"input": patch})}
		},
	}
}

// claudeAgent runs in auto mode, in which Claude Code sends its safeguards.
func claudeAgent(t *testing.T, p *proxy) agent {
	c := newClaude(t, p)
	return agent{
		user: c.user, tap: c.tap, shell: claudeShell,
		ask: func(model, prompt, answer string, resume bool) {
			args := []string{prompt, "--model", model, "--permission-mode", "auto"}
			if resume {
				args = append(args, "--continue")
			}
			c.wantAnswer(answer, args...)
			wantText(t, "Claude Code's first request", c.exchanges(messagesRoute)[0].body, `"safeguards"`)
		},
		read: func(id, name string) fake.Call {
			return fake.Call{ID: id, Name: "Read", Args: toJSON(object{"file_path": filepath.Join(c.work, name)})}
		},
		replace: func(id, name, old, lines string) fake.Call {
			return fake.Call{ID: id, Name: "Edit", Args: toJSON(object{"file_path": filepath.Join(c.work, name), "old_string": old, "new_string": lines})}
		},
	}
}
