package fake

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

// The same conversation on each wire, with SIG where its signature goes.
const (
	goodResponses = `{"model":"coder","stream":true,"store":false,"include":["reasoning.encrypted_content"],"instructions":"rules",` +
		`"tools":[{"type":"function","name":"read","parameters":{"type":"object"}}],"input":[` +
		`{"role":"user","content":[{"type":"input_text","text":"look"}]},` + responsesThought + responsesCall + responsesResult + `]}`
	responsesThought = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"plan"}],"encrypted_content":"SIG"},`
	responsesCall    = `{"type":"function_call","call_id":"c1","name":"read","arguments":"{}"}`
	responsesResult  = `,{"type":"function_call_output","call_id":"c1","output":"done"}`

	goodAnthropic = `{"model":"coder","stream":true,"max_tokens":2000,"system":"rules",` + anthropicBudget +
		`,"tools":[{"name":"read","input_schema":{"type":"object"}}],"messages":[{"role":"user","content":"look"},` +
		`{"role":"assistant","content":[` + anthropicThought + `{"type":"tool_use","id":"c1","name":"read","input":{}}]},` +
		`{"role":"user","content":[` + anthropicResult + `]}]}`
	anthropicBudget  = `"thinking":{"type":"enabled","budget_tokens":1024}`
	anthropicThought = `{"type":"thinking","thinking":"plan","signature":"SIG"},`
	anthropicResult  = `{"type":"tool_result","tool_use_id":"c1","content":"done"}`

	goodGemini = `{"systemInstruction":{"parts":[{"text":"rules"}]},"tools":[{"functionDeclarations":[{"name":"read","parameters":{"type":"object"}}]}],` +
		`"contents":[{"role":"user","parts":[{"text":"look"}]},{"role":"model","parts":[{"text":"plan","thought":true},` +
		`{"functionCall":{"id":"c1","name":"read","args":{}},"thoughtSignature":"SIG"}]},{"role":"user","parts":[` + geminiResult + `]}]}`
	geminiResult = `{"functionResponse":{"name":"read","response":{"output":"done"}}}`
)

// An edit turns an accepted request into one that is refused for reason.
type edit struct{ old, edit, reason string }

func wantRefusals(t *testing.T, check func([]byte, ...string) error, good string, edits []edit) {
	t.Helper()
	if err := check([]byte(good)); err != nil {
		t.Fatalf("the control: %v", err)
	}
	for _, e := range edits {
		if err := check([]byte(strings.ReplaceAll(good, e.old, e.edit))); err == nil || !strings.Contains(err.Error(), e.reason) {
			t.Errorf("%s as %.200s: error = %v, want one about %q", e.old, e.edit, err, e.reason)
		}
	}
}

func TestCheckResponsesRefuses(t *testing.T) {
	wantRefusals(t, CheckResponses, goodResponses, []edit{
		{"c1", strings.Repeat("c", 65), "string_above_max_length"},
		{"rs_1", "rs_" + strings.Repeat("1", 62), "string_above_max_length"},
		{"rs_1", "item_1", "must begin"},
		{`"read","arguments"`, `"fs.read","arguments"`, "does not match"},
		{responsesResult, "", "No tool output"},
		{responsesCall + ",", "", "No tool call"},
		{responsesResult, responsesResult + "," + responsesCall, "used twice"},
		{`,"encrypted_content":"SIG"`, "", "not found"},
		{"SIG", "ocxr1:abc", "could not be verified"},
		{`"summary":[`, `"content":[`, "needs a summary"},
		{`"summary":[`, `"summary":[],"content":[`, "array_above_max_length"},
		{`"role":"user"`, `"role":"assistant"`, "takes no input_text"},
		{"input_text", "output_text", "takes no output_text"},
		{`"look"`, `"look","cache_control":{}`, "unknown field"},
		{`"store"`, `"stop":["x"],"store"`, "unknown field"},
		{`"store"`, `"max_output_tokens":1,"store"`, "at least 16"},
	})
}

func TestCheckAnthropicRefuses(t *testing.T) {
	marked := func(ttls ...string) (blocks string) {
		for _, ttl := range ttls {
			blocks += fmt.Sprintf(`,{"type":"text","text":"x","cache_control":{"type":"ephemeral","ttl":%q}}`, ttl)
		}
		return anthropicResult + blocks
	}
	images := func(n int, data string) string {
		return anthropicResult + strings.Repeat(`,{"type":"image","source":{"type":"base64","media_type":"image/gif","data":"`+data+`"}}`, n)
	}
	const gif2048Wide = "R0lGODlhAAgBAAAAAA=="
	wantRefusals(t, CheckAnthropic, strings.Replace(goodAnthropic, `"look"}`, `"look"},{"role":"user","content":"again"}`, 1), []edit{
		{`"max_tokens":2000,`, "", "max_tokens is required"},
		{`"system"`, `"store":false,"system"`, "unknown field"},
		{`"user","content":"again"`, `"system","content":"again"`, `Unexpected role "system"`},
		{anthropicResult + "]}", anthropicResult + `]},{"role":"assistant","content":"so"}`, "end with a user"},
		{`"look"`, `" \n"`, "non-whitespace"},
		{`"look"`, `[]`, "must not be empty"},
		{anthropicResult, `{"type":"text","text":"x"},` + anthropicResult, "unanswered"},
		{anthropicResult, anthropicResult + "," + anthropicResult, "no open call"},
		{"c1", "functions.read:0", "does not match"},
		{`"input":{}`, `"input":"{}"`, "must be an object"},
		{`"read"`, `"` + strings.Repeat("n", 129) + `"`, "does not match"},
		{`"object"`, `"object","anyOf":[]`, "top level"},
		{anthropicResult, images(101, "AA=="), "too many images"},
		{anthropicResult, images(21, gif2048Wide), "too large"},
		{anthropicResult, images(1, strings.Repeat("A", 5<<20+4)), "exceeds"},
		{anthropicResult, marked("5m", "5m", "5m", "5m", "5m"), "maximum of 4"},
		{anthropicResult, marked("5m", "1h"), "must not come after"},
		{`"SIG"`, `"SIG","cache_control":{"type":"ephemeral"}`, "unknown field"},
		{"1024", "1023", "budget_tokens"},
		{"1024", "2000", "budget_tokens"},
		{"coder", "claude-opus-4-7", "only adaptive"},
		{anthropicBudget, `"thinking":{"type":"adaptive"}`, "not supported"},
		{`"system"`, `"temperature":1,"system"`, "temperature"},
		{`"system"`, `"tool_choice":{"type":"any"},"system"`, "forces tool use"},
		{"SIG", "", "Invalid `signature`"},
		{"SIG", "ocxe1:abc", "Invalid `signature`"},
		{anthropicThought, "", "must start with a thinking block"},
	})
}

func TestCheckGeminiRefuses(t *testing.T) {
	property := func(schema string) string { return `"object","properties":{"const":` + schema + `}` }
	wantRefusals(t, CheckGemini, goodGemini, []edit{
		{`"look"`, `"look","type":"text"`, "unknown field"},
		{`"model"`, `"assistant"`, "not one of"},
		{`{"text":"look"}`, "", "must not be empty"},
		{`"look"`, `""`, "is empty"},
		{geminiResult + "]}", geminiResult + `]},{"role":"model","parts":[{"text":"so"}]}`, "end with the user"},
		{geminiResult, geminiResult + "," + geminiResult, "number of function response"},
		{geminiResult, `{"text":"done"}`, "number of function response"},
		{`"read","response"`, `"write","response"`, "in its place"},
		{`{"output":"done"}`, `"done"`, "must be an object"},
		{`"read"`, `"1read"`, "does not match"},
		{`"parameters"`, `"parametersJsonSchema":{},"parameters"`, "both"},
		{`"object"`, property(`{"$ref":"#"}`), `unknown field "$ref"`},
		{`"object"`, property(`{"type":["string","null"]}`), "const.type"},
		{`"object"`, property(`{"enum":[1]}`), "const.enum"},
		{`"object"`, property(`{"type":"array"}`), "items: missing"},
		{`"object"`, `"object","required":["x"]`, "not defined"},
		{`,"thoughtSignature":"SIG"`, "", "missing a thought_signature"},
		{"SIG", "ocxe1:abc", "Corrupted"},
	})
}

func TestEachServerTakesBackOnlyItsOwnSignature(t *testing.T) {
	for path, c := range map[string]struct {
		start func(testing.TB, ...Reply) *Server
		good  string
		first *strings.Replacer // makes good a request that needs no signature
	}{
		"/responses":   {Responses, goodResponses, strings.NewReplacer(responsesThought, "")},
		"/v1/messages": {Anthropic, goodAnthropic, strings.NewReplacer(anthropicThought, "", anthropicBudget+",", "")},
		"/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse": {Gemini, goodGemini, strings.NewReplacer("SIG", importedSignature)},
	} {
		reply, watcher := Reply{Reasoning: "plan", Calls: []Call{{"c2", "read", "{}"}}}, &spy{TB: t}
		server, other := c.start(watcher, reply, reply), c.start(t, reply)
		for _, s := range []*Server{server, other} {
			if _, sent := call(t, "POST", s.URL+path, "", c.first.Replace(c.good)); len(s.Signatures()) != 1 || !strings.Contains(sent, s.Signatures()[0]) {
				t.Fatalf("%s: the reply is not signed: %s", path, sent)
			}
		}
		own := server.Signatures()[0]
		for signature, want := range map[string]int{own: http.StatusOK, own + "A": http.StatusBadRequest, other.Signatures()[0]: http.StatusBadRequest} {
			if status, sent := call(t, "POST", server.URL+path, "", strings.Replace(c.good, "SIG", signature, 1)); status != want {
				t.Errorf("%s: status %d, want %d: %s", path, status, want, sent)
			}
		}
		requests := server.Requests()
		if len(requests) != 2 || server.StaleSignatures() != 2 || watcher.failures.Load() != 2 {
			t.Fatalf("%s: %d accepted, %d stale, %d failures; want 2 of each", path, len(requests), server.StaleSignatures(), watcher.failures.Load())
		}
		want := []Message{
			{Role: "system", Text: "rules"},
			{Role: "user", Text: "look"},
			{Role: "assistant", Reasoning: "plan", Signatures: []string{own}, Calls: []Call{{"c1", "read", "{}"}}},
			{Role: "tool", Results: []Result{{"c1", "done"}}},
		}
		if got := requests[1].Messages; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: read %+v\nwant %+v", path, got, want)
		}
	}
}
