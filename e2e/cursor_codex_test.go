package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"opencodex/e2e/internal/story"
	"opencodex/internal/fake"
)

// The story checks each of its own steps, config.json's bytes included.
func TestDemoStory(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := story.Tell(bounded(t), &out, binary); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	wantText(t, "the demo", out.String(), "SCRIPTED", "PUT /api/debug", "POST /api/providers", "GET /api/debug/logs", `"exec":"writeArgs"`)
}

func TestCodexCompletesAToolRoundTripThroughCursor(t *testing.T) {
	table(t, map[string]codexSetup{
		"external":             {model: externalModel},
		"external and catalog": {model: externalModel, catalog: true},
		"native":               {model: nativeModel},
	}, func(t *testing.T, setup codexSetup) {
		c := startCursor(t, object{"models": []string{"kimi-k3"}})
		c.upstream.Play(
			fake.Reply{Reasoning: "A shell will do.", Text: "Counting.", Calls: []fake.Call{codexShell("call-1\nfc_1", "echo $((6*7))-lines")}},
			fake.Reply{Text: "Counted."})
		newCodex(t, c.proxy, setup).wantAnswer("Counted.", "Count the lines.")

		runs := c.runs(2)
		expect(t, runs[0], "run.action.userMessageAction.userMessage.text ~ Count the lines.")
		expect(t, runs[1], "run.conversationId = "+runs[0].Get("run.conversationId").String())
		wantText(t, "the results", fmt.Sprint(runs[1].Results()), "42-lines")
	})
}

func TestCodexInCodeModeCompletesAToolRoundTripThroughCursor(t *testing.T) {
	t.Parallel()
	const script = `// @exec: {"yield_time_ms": 60000}
text((await tools.exec_command({cmd: "echo $((6*7))-lines", login: false, yield_time_ms: 30000})).output);`
	path := filepath.Join(t.TempDir(), "native.txt")
	c := startCursor(t, execMode("on"), func(r *run) {
		// The script tool holds apply_patch, so a native write is steered to it.
		expect(t, r.Exec("writeArgs", object{"path": path, "fileText": "x"}), "writeResult.rejected.reason ~ exec")
		r.Call(fake.Call{ID: "call_1", Name: "exec", Args: toJSON(object{"input": script})})
	}, says("Scripted."))
	newCodex(t, c.proxy, codexSetup{model: "cursor/gpt-5.6-luna"}).wantAnswer("Scripted.", "Count the lines.")

	runs := c.runs(2)
	expect(t, runs[0], "run.modelDetails.modelId ~ gpt-5.6-luna-", `run.mcpTools.mcpTools.#(name=="exec")`,
		`!run.mcpTools.mcpTools.#(name=="exec_command")`, `!run.mcpTools.mcpTools.#(name=="edit_file")`)
	wantText(t, "the results", fmt.Sprint(runs[1].Results()), "42-lines")
	wantExists(t, path, false)
}

func TestCursorsEditHelpersLandOnDiskThroughCodex(t *testing.T) {
	t.Parallel()
	edit := func(name string, args object) fake.Reply {
		return fake.Reply{Calls: []fake.Call{{ID: "call_" + fmt.Sprint(args["file_path"]), Name: name, Args: toJSON(args)}}}
	}
	c := startCursor(t, object{"models": []string{"kimi-k3"}})
	c.upstream.Play(
		edit("edit_file", object{"file_path": "a.txt", "old_string": "two\nthree", "new_string": "2 \"and\" 3"}),
		edit("edit_file", object{"file_path": "new.txt", "old_string": "", "new_string": awkward}),
		edit("multi_edit", object{"file_path": "b.txt", "edits": []object{
			{"old_string": "one", "new_string": "uno"}, {"old_string": "uno", "new_string": "eins"}, {"old_string": "four", "new_string": "vier"},
		}}),
		fake.Reply{Text: "Edited."})
	client := newCodex(t, c.proxy, codexSetup{model: externalModel, catalog: true})
	for _, name := range []string{"a.txt", "b.txt"} {
		writeFile(t, filepath.Join(client.work, name), "one\ntwo\nthree\nfour\n")
	}
	client.wantAnswer("Edited.", "Edit the files.")

	client.wantFile("a.txt", "one\n2 \"and\" 3\nfour\n")
	client.wantFile("new.txt", awkward)
	client.wantFile("b.txt", "eins\ntwo\nthree\nvier\n")
	wantText(t, "Codex's last request", client.exchanges(turnRoute)[3].body, `"apply_patch"`, "*** Update File: a.txt", "*** Add File: new.txt")
}
