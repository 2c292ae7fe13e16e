package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"opencodex/e2e/internal/fakecursor"
	"opencodex/internal/fake"
)

func handingOver() object {
	return object{"nativeLocalExec": "codex-sandbox", "models": []string{"kimi-k3"}}
}

// asks is the script of a Run that uses one of Cursor's own tools and waits in vain.
func asks(kind string, args object) fakecursor.Script {
	return func(r *run) {
		r.StartExec(kind, args)
		r.AwaitHangUp()
	}
}

func TestRealClientsRunWhatIsHandedOver(t *testing.T) {
	type start func(*testing.T, *proxy) (work string, play func())
	codexOn := func(model string) start {
		return func(t *testing.T, p *proxy) (string, func()) {
			client := newCodex(t, p, codexSetup{model: model})
			return client.work, func() { client.wantAnswer("Done.", "Look around.") }
		}
	}
	table(t, map[string]start{
		"Codex": codexOn(externalModel), "Codex on a native model": codexOn(nativeModel), "code mode": codexOn("cursor/gpt-5.6-luna"),
		"Claude Code": func(t *testing.T, p *proxy) (string, func()) {
			client := newClaude(t, p)
			return client.work, func() { client.wantAnswer("Done.", "Look around.", "--model", externalModel) }
		},
	}, func(t *testing.T, start start) {
		const name = "-it's $(touch ran)!.txt"
		c := startCursor(t, handingOver(),
			asks("shellStreamArgs", object{"command": `echo "$((6*7))-in-${PWD##*/}"`, "workingDirectory": "sub dir", "timeout": 30_000}),
			asks("grepArgs", object{"pattern": `word-\d+`}),
			asks("readArgs", object{"path": name}),
			func(r *run) {
				expect(t, r.Exec("readArgs", object{"path": name}), "readResult.error.error ~ just read")
				r.End("Done.")
			})
		work, play := start(t, c.proxy)
		writeFile(t, filepath.Join(work, name), "the file's text\n")
		writeFile(t, filepath.Join(work, "sub dir", "other"), "word-12\n")
		play()

		runs := c.runs(4)
		wantText(t, "the system roots", runs[0].Text("system"), "passed to the user's shell tool")
		for i, want := range []string{"42-in-sub dir", "other:1:word-12", "the file's text"} {
			wantText(t, "the results", fmt.Sprint(runs[i+1].Results()), want)
		}
		if !strings.Contains(t.Name(), "native") { // which gets the call as a step, and not as text
			wantText(t, "the replayed call", runs[3].Get("roots").Raw, "cat -- ")
		}
		wantExists(t, filepath.Join(work, "ran"), false)
	})
}

func TestCodexsSandboxJudgesAHandedOverWrite(t *testing.T) {
	table(t, map[string]bool{"read-only": false, "workspace-write": true}, func(t *testing.T, writes bool) {
		c := startCursor(t, handingOver())
		client := newCodex(t, c.proxy, codexSetup{model: externalModel})
		c.upstream.Script(asks("shellArgs", object{"command": "touch made; echo tried-$((6*7))", "workingDirectory": client.work, "timeout": 30_000}), says("Done."))
		client.wantAnswer("Done.", "--sandbox", filepath.Base(t.Name()), "Make a file.")
		wantText(t, "the results", fmt.Sprint(c.runs(2)[1].Results()), "tried-42")
		wantExists(t, filepath.Join(client.work, "made"), writes)
	})
}

func TestHandedOverCallsJoinTheirSiblingsAndTheProxyRunsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	touch := object{"command": "touch ran", "workingDirectory": dir}
	c := startCursor(t, handingOver(), func(r *run) {
		expect(t, r.Exec("writeArgs", object{"path": filepath.Join(dir, "ran"), "fileText": "x"}), "writeResult.rejected")
		expect(t, r.Exec("backgroundShellSpawnArgs", touch), "backgroundShellSpawnResult.error")
		expect(t, r.Exec("readArgs", object{"path": "a\x00b"}), "readResult.error.error ~ NUL")
		r.StartExec("shellStreamArgs", touch)
		r.Invoke(fakecursor.McpArgs(fake.Call{ID: "call_1", Name: weatherWire, Args: `{"city":"Bern"}`}))
		r.StartExec("shellArgs", object{"command": "echo withdrawn"}).Abort()
		r.StartExec("lsArgs", nil)
		r.AwaitHangUp()
	}, func(r *run) {
		expect(t, r.Exec("shellStreamArgs", touch), "shellStream.start", "shellResult.failure.stderr ~ no shell tool")
		r.End("Refused.")
	})
	tools := []object{function("exec_command", "cmd:string", "workdir:string"), weatherTool()}
	reply := c.ask(object{"tools": tools, "parallel_tool_calls": true})
	expect(t, reply, "calls.# = 3", "calls.0.arguments ~ touch ran", "calls.1.name = get_weather", "calls.2.arguments ~ ls -1Ap -- '.'",
		"calls.2.call_id !~ "+reply.Get("calls.0.call_id").String())
	expect(t, c.ask(object{"tools": tools[1:]}), "said = Refused.")
	wantText(t, "the system roots", c.runs(2)[1].Text("system"), "shell, file and search tools have no effect")
	wantExists(t, filepath.Join(dir, "ran"), false)
	wantText(t, "exec.jsonl", readFile(t, filepath.Join(c.home, "exec.jsonl")), "handed-over")
}
