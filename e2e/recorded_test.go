package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"opencodex/internal/fake"
)

// The bodies were recorded from Codex, with its prompts replaced by filler.
func TestRecordedCodexRequestsTranslate(t *testing.T) {
	t.Parallel()
	type shape struct{ results, images int }
	for name, want := range map[string]struct {
		shape
		tools []string
		item  string // the type of the reply's item
	}{
		"first-turn":  {shape{0, 0}, []string{"exec_command", "get_goal"}, "message"},
		"after-tools": {shape{6, 1}, []string{"apply_patch", "tool_search", "get_goal"}, "message"},
		"code-mode":   {shape{1, 1}, []string{"exec", "wait"}, "message"},
		"compaction":  {shape{1, 0}, nil, "compaction"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, upstream := startChat(t, fake.Reply{Text: "Done."})
			reply := p.call("POST", "/v1/responses", readFile(t, filepath.Join("testdata", "codex-"+name+".json")))
			wantText(t, "the reply", reply, `"response.completed"`, fmt.Sprintf(`"type":%q`, want.item))

			sent := received(t, upstream, 1)[0]
			wantText(t, "the user's text", sent.Text("user"), "do the task")
			got := shape{results: len(sent.Results())}
			for _, m := range sent.Messages {
				got.images += len(m.Images)
			}
			if got != want.shape {
				t.Errorf("the provider got %+v, want %+v", got, want.shape)
			}
			for _, tool := range want.tools {
				if _, ok := sent.Tool(tool); !ok {
					t.Errorf("the provider was not offered %s", tool)
				}
			}
		})
	}
}
