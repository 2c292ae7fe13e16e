package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"opencodex/e2e/internal/fakecursor"
	"opencodex/internal/fake"
)

const weatherWire = "ocx_client_get_weather"

func TestCursorGetsTheToolsInAllThreePlaces(t *testing.T) {
	t.Parallel()
	const names = `["ocx_client_get_weather","shell_command","files__find","ocx_client_note"]`
	c := startCursor(t, nil, func(r *run) {
		expect(t, r.Exec("requestContextArgs", nil), "requestContextResult.success.requestContext.tools.#.name = "+names,
			"!requestContextResult.success.requestContext.env.workspacePaths")
		const servers = "mcpStateExecResult.success.servers"
		for _, asked := range [][]string{{}, {"other", fakecursor.Provider}} {
			expect(t, r.Exec("mcpStateExecArgs", object{"serverIdentifiers": asked}), servers+".# = 1", servers+".0.status = connected",
				servers+".0.serverIdentifier = "+fakecursor.Provider, servers+".0.tools.#.name = "+names)
		}
		expect(t, r.Exec("mcpStateExecArgs", object{"serverIdentifiers": []string{"other"}}), "mcpStateExecResult.success", "!"+servers)
		r.End("Listed.")
	})
	expect(t, c.ask(object{"tools": []object{
		weatherTool(), function("shell_command", "command:string"),
		{"type": "namespace", "name": "files", "description": "Files", "tools": []object{function("find")}}, freeform("note"),
	}}), "said = Listed.")

	r := c.runs(1)[0]
	expect(t, r, "run.mcpTools.mcpTools.#.name = "+names, "run.mcpTools.mcpTools.0.description = About get_weather")
	expect(t, gjson.ParseBytes(r.Tools[0].Parameters), "properties.days.type = integer")
	expect(t, gjson.ParseBytes(r.Tools[1].Parameters), "properties.cmd", "!properties.command")
	expect(t, gjson.ParseBytes(r.Tools[3].Parameters), "properties.input.type = string", `required = ["input"]`)
	wantText(t, "the system roots", r.Text("system"), weatherWire, "shell_command", "files__find")
}

func TestCursorsBuiltInToolsAreHiddenOnlyWhenTheyCannotWork(t *testing.T) {
	table(t, map[string]struct{ mode, claim string }{
		"off": {"off", "run.mcpTools = {}"}, "codex-sandbox": {"codex-sandbox", "run.mcpTools = {}"}, "on": {"on", "!run.mcpTools"},
	}, func(t *testing.T, tc struct{ mode, claim string }) {
		c := startCursor(t, execMode(tc.mode), func(r *run) {
			expect(t, r.Exec("mcpStateExecArgs", nil), "mcpStateExecResult.success = {}")
			r.End("Hi.")
		})
		expect(t, c.ask(nil), "said = Hi.")
		expect(t, c.runs(1)[0], tc.claim)
	})
}

func TestCursorCallsReachTheClientOnceAndWhole(t *testing.T) {
	type testCase struct {
		script fakecursor.Script
		want   claims
	}
	bern := fake.Call{ID: "call_1", Name: weatherWire, Args: `{"city":"Bern"}`}
	named := fake.Call{ID: bern.ID, Name: bern.Name}
	oslo := fake.Call{ID: "call_2", Name: weatherWire, Args: `{"city":"Oslo"}`}
	once := claims{"calls.# = 1", "calls.0.name = get_weather", "calls.0.call_id = call_1", `calls.0.arguments = {"city":"Bern"}`}
	invoke := func(name, args string, more object) fakecursor.Script {
		return func(r *run) {
			r.Invoke(merged(fakecursor.McpArgs(fake.Call{ID: "call_1", Name: name, Args: args}), more))
		}
	}
	table(t, map[string]testCase{
		"both channels": {func(r *run) {
			r.CallUpdate("toolCallStarted", named, nil)
			r.CallUpdate("partialToolCall", named, object{"argsTextDelta": `{"city":"Wrong"}`})
			r.Invoke(fakecursor.McpArgs(bern))
			r.CallUpdate("toolCallCompleted", bern, nil)
		}, once},
		"exec alone": {invoke(weatherWire, bern.Args, nil), once},
		"cumulative text alone": {func(r *run) {
			for _, text := range []string{`{"ci`, bern.Args, `{"city"`} {
				r.CallUpdate("partialToolCall", named, object{"argsTextDelta": text})
			}
			r.Update("toolCallCompleted", object{"callId": bern.ID})
		}, once},
		"completed before its arguments": {func(r *run) {
			r.CallUpdate("toolCallStarted", named, nil)
			r.Update("toolCallCompleted", object{"callId": bern.ID})
			time.Sleep(150 * time.Millisecond)
			r.Invoke(fakecursor.McpArgs(bern))
		}, once},
		"siblings": {func(r *run) { r.Call(bern, oslo) }, claims{`calls.#.call_id = ["call_1","call_2"]`, "calls.1.arguments ~ Oslo"}},
		"an unknown name, then the right one": {func(r *run) {
			expect(t, r.Exec("mcpArgs", fakecursor.McpArgs(fake.Call{ID: "call_0", Name: "get_wether"})),
				"mcpResult.toolNotFound.name = get_wether", "mcpResult.toolNotFound.availableTools ~ "+weatherWire)
			r.Call(bern)
		}, once},
		"approval, then the call": {func(r *run) {
			expect(t, r.Exec("mcpArgs", merged(fakecursor.McpArgs(fake.Call{ID: bern.ID, Name: bern.Name, Args: `{"city":"Draft"}`}),
				object{"smartModeApprovalOnly": true})), "mcpResult.approved")
			r.Call(bern)
		}, once},
		"another provider's call, then ours": {func(r *run) {
			expect(t, r.Exec("mcpArgs", merged(fakecursor.McpArgs(oslo), object{"providerIdentifier": "other"})), "mcpResult.error.error")
			r.Call(bern)
		}, once},
		"the display name":    {invoke("mcp_opencodex-responses_"+weatherWire, bern.Args, object{"toolName": ""}), once},
		"JSON text as values": {invoke(weatherWire, "", object{"args": object{"city": []byte(`"Bern"`)}}), once},
		"no call id":          {invoke(weatherWire, bern.Args, object{"toolCallId": ""}), claims{"calls.0.call_id ~ exec_"}},
		"a whole number":      {invoke(weatherWire, `{"days":2}`, nil), claims{`calls.0.arguments = {"days":2}`}},
		"a string that holds JSON": {invoke(weatherWire, `{"city":"{\"a\":1}"}`, nil),
			claims{`calls.0.arguments = {"city":"{\"a\":1}"}`}},
		"the other shell name and key": {invoke("exec_command", `{"cmd":"ls"}`, nil),
			claims{"calls.0.name = shell_command", `calls.0.arguments = {"command":"ls"}`}},
		"freeform": {invoke("apply_patch", toJSON(object{"input": addFilePatch("a", "b")}), nil),
			claims{"calls.0.type = custom_tool_call", "calls.0.input ~ *** Add File: a\n+b\n"}},
		"an edit that cannot be converted": {invoke("edit_file", `{"old_string":"a","new_string":"b"}`, nil),
			claims{"calls.# = 0", "said ~ edit_file"}},
		"a call written as text": {says("Looking. [TOOL_", "CALL]"+weatherWire+`[ARGS]{"city":`, `"Bern"}`),
			claims{"calls.# = 1", "calls.0.arguments ~ Bern", "said ~ Looking.", "said !~ TOOL_"}},
	}, func(t *testing.T, tc testCase) {
		c := startCursor(t, nil, func(r *run) {
			tc.script(r)
			r.AwaitHangUp()
		})
		tools := []object{weatherTool(), function("shell_command", "command:string"), freeform("apply_patch")}
		reply := c.ask(object{"tools": tools, "parallel_tool_calls": false})
		expect(t, reply, append(claims{"status = completed"}, tc.want...)...)
	})
}

func TestCursorParallelCallsWaitForALateSibling(t *testing.T) {
	t.Parallel()
	c := startCursor(t, nil, func(r *run) {
		r.Invoke(fakecursor.McpArgs(fake.Call{ID: "call_1", Name: weatherWire}))
		time.Sleep(100 * time.Millisecond) // past the short wait, well within the long one
		r.Invoke(fakecursor.McpArgs(fake.Call{ID: "call_2", Name: weatherWire}))
		r.AwaitHangUp()
	})
	expect(t, c.ask(object{"tools": []object{weatherTool(), freeform("note")}, "parallel_tool_calls": true}), "calls.# = 2")
}

func TestCursorCallIDWithANewlineIsMappedBack(t *testing.T) {
	t.Parallel()
	const id = "call-7\nfc_9"
	c := startCursor(t, nil, func(r *run) { r.Call(fake.Call{ID: id, Name: "get_weather", Args: "{}"}) }, says("Sunny."))
	request := object{"model": nativeModel, "tools": []object{weatherTool()}}
	call := c.ask(request).Get("calls.0")
	given := call.Get("call_id").String()
	if !regexp.MustCompile(`^[\w-]+$`).MatchString(given) {
		t.Fatalf("the client got the id %q, want letters, digits, _ and - only", given)
	}
	request["input"] = []any{message("user", "Hello."), call.Value(), object{"type": "function_call_output", "call_id": given, "output": "sunny"}}
	expect(t, c.ask(request), "said = Sunny.")
	expect(t, c.runs(2)[1], "turns.0.steps.0.toolCall.mcpToolCall.args.toolCallId = "+id)
}

func TestCursorGetsNoMoreToolsThanItTakes(t *testing.T) {
	type testCase struct{ count, descriptionBytes, least int }
	table(t, map[string]testCase{"by count": {400, 1, fakecursor.MaxTools}, "by bytes": {100, 4000, 25}}, func(t *testing.T, tc testCase) {
		var tools []object
		for i := range tc.count {
			tools = append(tools, merged(function(fmt.Sprint("tool_", i)), object{"description": strings.Repeat("d", tc.descriptionBytes)}))
		}
		c := startCursor(t, nil, says("Fits."))
		expect(t, c.ask(object{"tools": append(tools, function("exec_command", "cmd:string"), freeform("apply_patch"))}), "said = Fits.")

		r := c.runs(1)[0]
		expect(t, r, `run.mcpTools.mcpTools.#(name=="exec_command")`, `run.mcpTools.mcpTools.#(name=="apply_patch")`)
		if len(r.Tools) < tc.least {
			t.Errorf("%d tools were kept, want at least %d", len(r.Tools), tc.least)
		}
	})
}
