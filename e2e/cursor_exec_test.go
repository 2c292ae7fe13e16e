package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"opencodex/e2e/internal/fakecursor"
)

func wantExists(t *testing.T, path string, want bool) {
	t.Helper()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) == want {
		t.Errorf("%s exists = %v, want %v", path, !want, want)
	}
}

// lingerer returns a command whose child holds a FIFO open for minutes, and a wait for that child's end.
func lingerer(t *testing.T) (command string, awaitEnd func()) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	check(t, syscall.Mkfifo(fifo, 0o600))
	fd, err := syscall.Open(fifo, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	check(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	return "exec 3>'" + fifo + "'; sleep 300 & echo started; wait", func() {
		eventually(t, "the command's child has ended", func() bool {
			n, err := syscall.Read(fd, make([]byte, 1)) // EAGAIN while any process has it open
			return n == 0 && err == nil
		})
	}
}

func TestCursorExecsThatWeDoNotRunAreAnsweredAndTheTurnGoesOn(t *testing.T) {
	t.Parallel()
	c := startCursor(t, execMode("on"), func(r *run) {
		for kind, claim := range map[string]string{
			"listMcpResourcesExecArgs": "listMcpResourcesExecResult.error.error",
			"readMcpResourceExecArgs":  "readMcpResourceExecResult.error.error",
			"diagnosticsArgs":          "diagnosticsResult.error.error",
			"computerUseArgs":          "computerUseResult.error.error",
			"recordScreenArgs":         "recordScreenResult.failure.error",
			fakecursor.Unknown(46):     "throw.error",
			"":                         "throw.error",
		} {
			expect(t, r.Exec(kind, nil), claim)
		}
		r.End("Went on.")
	})
	expect(t, c.ask(nil), "said = Went on.")
}

func TestCursorShellStreamsEndInFull(t *testing.T) {
	type testCase struct {
		mode string
		want claims
	}
	table(t, map[string]testCase{
		"on":  {"on", claims{"shellStream.stdout.data = out", "shellStream.stderr.data = err", "shellStream.exit.code = 3", "shellResult.failure.stdout = out"}},
		"off": {"off", claims{"!shellStream.stdout", "shellStream.stderr.data ~ exec_command", "shellStream.exit.aborted = true", "shellResult.failure.exitCode = 1"}},
	}, func(t *testing.T, tc testCase) {
		dir := t.TempDir()
		c := startCursor(t, execMode(tc.mode), func(r *run) {
			answer := r.Exec("shellStreamArgs", object{
				"command": "touch ran; printf out; printf err >&2; exit 3", "workingDirectory": dir, "requestedSandboxPolicy": object{"networkAccess": true},
			})
			expect(t, answer, tc.want...)
			expect(t, answer[:1], "shellStream.start.sandboxPolicy.networkAccess = true")
			expect(t, answer[max(len(answer)-2, 0):], "shellResult", "streamClose")
			r.End("Done.")
		})
		expect(t, c.ask(object{"tools": []object{function("exec_command", "cmd:string")}}), "said = Done.")
		wantExists(t, filepath.Join(dir, "ran"), tc.mode == "on")
	})
}

func TestCursorAbortEndsOneRunningExec(t *testing.T) {
	t.Parallel()
	command, awaitEnd := lingerer(t)
	c := startCursor(t, execMode("on"), func(r *run) {
		slow := r.StartExec("shellStreamArgs", object{"command": command})
		slow.AwaitPart("shellStream.stdout")
		expect(t, r.Exec("shellArgs", object{"command": "printf beside"}), "shellResult.success.stdout = beside")
		slow.Abort()
		r.Say(strings.Repeat("Aborted. ", 10))
		<-t.Context().Done() // the Run stays open, so only the abort can end the child
	})
	defer c.streamUntil("Aborted.").Close()
	awaitEnd()
}

func TestCursorExecsEndWhenTheClientLeaves(t *testing.T) {
	t.Parallel()
	command, awaitEnd := lingerer(t)
	c := startCursor(t, execMode("on"), func(r *run) {
		r.StartExec("shellStreamArgs", object{"command": command}).AwaitPart("shellStream.stdout")
		r.Say(strings.Repeat("Running. ", 10))
		r.AwaitHangUp()
	})
	check(t, c.streamUntil("Running.").Close())
	c.runs(1)
	awaitEnd()
}

func TestCursorBackgroundShellsEndBeforeTheClientHearsOfTheEnd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := startCursor(t, execMode("on"), func(r *run) {
		const slowToEnd = "trap 'sleep 0.3; : >ended; exit' TERM; sleep 300 & : >ready; wait"
		r.Exec("backgroundShellSpawnArgs", object{"command": slowToEnd, "workingDirectory": dir})
		r.Exec("shellArgs", object{"command": "until [ -e ready ]; do sleep 0.05; done", "workingDirectory": dir})
		r.End("Done.")
	})
	defer c.streamUntil("response.completed").Close()
	wantExists(t, filepath.Join(dir, "ended"), true)
}

func TestCursorFlipReachesARunningTurn(t *testing.T) {
	type testCase struct{ from, to string }
	table(t, map[string]testCase{"to off stops it": {"on", "off"}, "to on grants it nothing": {"off", "on"}}, func(t *testing.T, tc testCase) {
		dir := t.TempDir()
		flipped := make(chan struct{})
		c := startCursor(t, execMode(tc.from), func(r *run) {
			r.Exec("shellArgs", object{"command": "touch before", "workingDirectory": dir})
			r.Say(strings.Repeat("One done. ", 10))
			select {
			case <-flipped:
			case <-t.Context().Done():
			}
			expect(t, r.Exec("shellArgs", object{"command": "touch after", "workingDirectory": dir}), "shellResult.failure.aborted = true")
			r.End()
		})
		defer c.streamUntil("One done.").Close()
		c.setProvider("cursor", cursorProvider(c.upstream, execMode(tc.to)))
		close(flipped)
		c.runs(1)
		wantExists(t, filepath.Join(dir, "before"), tc.from == "on")
		wantExists(t, filepath.Join(dir, "after"), false)
	})
}

func TestCursorGetsNoNativeExecDuringCompaction(t *testing.T) {
	type testCase struct {
		path    string
		input   []object
		headers []string
		runs    bool
	}
	history := []object{message("user", "First."), message("assistant", "Reply."), message("user", "Second.")}
	table(t, map[string]testCase{
		"an ordinary turn": {"/v1/responses", history, nil, true},
		"by trigger":       {"/v1/responses", append(history[:3:3], object{"type": "compaction_trigger"}), nil, false},
		"by route":         {"/v1/responses/compact", history, nil, false},
		"by the client":    {"/v1/responses", history, []string{"x-codex-turn-metadata", `{"request_kind":"compaction"}`}, false},
	}, func(t *testing.T, tc testCase) {
		path := filepath.Join(t.TempDir(), "written")
		c := startCursor(t, execMode("on"), func(r *run) {
			r.Exec("writeArgs", object{"path": path, "fileText": "x"})
			r.End("The summary.")
		})
		expect(t, c.post(tc.path, object{"input": tc.input}, tc.headers...), "http = 200")
		wantExists(t, path, tc.runs)
	})
}

func TestCursorFramesHoldNoPathContentOrToken(t *testing.T) {
	table(t, map[string]string{"ran": "on", "refused": "off"}, func(t *testing.T, mode string) {
		dir := filepath.Join(t.TempDir(), "private-folder")
		path := filepath.Join(dir, "private-name")
		writeFile(t, path, "private-content")
		c := startCursor(t, execMode(mode), func(r *run) {
			r.Exec("readArgs", object{"path": path})
			r.Exec("readArgs", object{"path": path + "-missing"})
			r.Exec("writeArgs", object{"path": path, "fileText": "private-text"})
			r.Exec("grepArgs", object{"path": dir, "pattern": "private-pattern"})
			environment := r.Exec("shellArgs", object{"command": "env # private-command", "workingDirectory": dir})
			wantNoText(t, "a shell's environment", environment.String(), fakecursor.Token)
			r.Exec(fakecursor.Unknown(46), nil)
			r.Query("createPlanRequestQuery", object{"args": object{"plan": "private-plan"}})
			r.Think("private-thought")
			r.Checkpoint(77)
			r.End("private-answer")
		})
		c.call("PUT", "/api/debug", `{"debug":true}`)
		expect(t, c.ask(object{"input": "private-question", "instructions": "private-rules"}), "said ~ private-answer")

		const frame = "[ocx:cursor:frame] "
		frames, decision := strings.Join(c.frames(), "\n"), filepath.Base(t.Name())
		wantText(t, "the frames", frames,
			frame+`{"case":"execServerMessage","exec":"readArgs"}`, frame+`{"case":"execServerMessage","exec":"unknown"}`,
			frame+`{"case":"kvServerMessage","kv":"getBlobArgs"}`, frame+`{"case":"interactionUpdate","update":"textDelta"}`,
			frame+`{"case":"interactionQuery","query":"createPlanRequestQuery","id":`, frame+`{"case":"conversationCheckpointUpdate","usedTokens":77}`,
			`[ocx:cursor:exec-decision] {"exec":"shellArgs","decision":"`+decision+`"`)
		wantNoText(t, "the frames", frames, "private-", fakecursor.Token)
		wantNoText(t, "the log", c.log(), "private-", fakecursor.Token)
		record := readFile(t, filepath.Join(c.home, "exec.jsonl"))
		wantText(t, "exec.jsonl", record, "writeArgs", decision)
		wantNoText(t, "exec.jsonl", record, "private-content", "private-text", fakecursor.Token)
	})
}
