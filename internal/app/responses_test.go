package app_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"opencodex/internal/fake"
)

func TestAStreamHasTheFullEventSequence(t *testing.T) {
	up := fake.Chat(t, fake.Reply{Raw: events(
		chatDelta(`{"reasoning_content":"plan","reasoning":"plan"}`), chatDelta(`{"content":"a\n"}`), chatDelta(`{"content":[{"type":"text","text":"b"}]}`),
		chatCall("0", "c1", "f", `{"n":1.0}`), chatFinish("stop"),
		`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":5,"total_tokens":108,"prompt_cache_hit_tokens":80,"completion_tokens_details":{"reasoning_tokens":3}}}`,
		"[DONE]")})
	got := startChat(t, up.URL).post("/v1/responses", hello).json()
	expect(t, strings.ReplaceAll(got, `"type":"response.`, `"type":"`), "#.type", `["created","in_progress",`+
		`"output_item.added","reasoning_summary_part.added","reasoning_summary_text.delta","reasoning_summary_text.done","reasoning_summary_part.done","output_item.done",`+
		`"output_item.added","content_part.added","output_text.delta","output_text.delta","output_text.done","content_part.done","output_item.done",`+
		`"output_item.added","function_call_arguments.delta","function_call_arguments.done","output_item.done","completed"]`)
	expect(t, got,
		lastEvent+".sequence_number", "19",
		lastEvent+".response.output", gjson.Get(got, doneItems).Raw,
		doneItems+"|[0.summary.0.text,1.content.0.text,2.call_id,2.arguments]", `["plan","a\nb","c1","{\"n\":1}"]`,
		lastEvent+".response.usage.[input_tokens,input_tokens_details.cached_tokens,output_tokens,total_tokens]", "[100,80,8,108]")
}

func TestWhatSDKsSendIsTranslated(t *testing.T) {
	up := fake.Chat(t, fake.Reply{Text: `{"ok":true}`})
	got := startChat(t, up.URL+"/chat/completions/").post("/v1/responses", `{"model":"p/m","instructions":"one","max_output_tokens":9,"temperature":0,
		"tools":[{"type":"web_search","name":5}],"tool_choice":"auto","parallel_tool_calls":true,"reasoning":{"effort":"ultra"},
		"text":{"format":{"type":"json_schema","name":"n","strict":true,"schema":{"const":12345678901234567890}}},
		"input":[{"role":"developer","content":"two"},{"content":[{"type":"novel","text":{}},{"text":"q","type":"input_text"}],"role":"user"},
			{"content":5,"name":[],"type":"novel"},{"role":"assistant","content":"a"},{"role":"system","content":"late"}]}`)
	expect(t, got.body, "[status,model,output.0.content.0.text]", `["completed","p/m","{\"ok\":true}"]`)
	if gjson.Get(got.body, "usage.input_tokens").Int() == 0 || gjson.Get(got.body, "usage.output_tokens").Int() == 0 {
		t.Errorf("usage was not estimated: %s", got.body)
	}
	expect(t, string(up.Requests()[0].Body),
		"messages.#.[role,content]", `[["system","one\n\ntwo"],["user","q"],["assistant","a"],["user","<system-message>\nlate\n</system-message>"]]`,
		"[model,max_tokens,temperature,reasoning_effort,tools,tool_choice,parallel_tool_calls]", `["m",9,0,"max"]`,
		"response_format.json_schema", `{"name":"n","strict":true,"schema":{"const":12345678901234567890}}`)
}

func compress(t *testing.T, encoding, body string) string {
	t.Helper()
	var out bytes.Buffer
	var w interface {
		Write([]byte) (int, error)
		Close() error
	} = gzip.NewWriter(&out)
	if encoding == "zstd" {
		w, _ = zstd.NewWriter(&out)
	}
	if _, err := w.Write([]byte(body)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheBodyLimitCountsDecompressedBytes(t *testing.T) {
	up := fake.Chat(t, fake.Reply{Text: "a"}, fake.Reply{Text: "b"})
	p := start(t, `{"maxInboundBodyBytes":2097152,"providers":{"p":`+chatProvider(up.URL)+`}}`)
	atLimit := hello + strings.Repeat(" ", 2<<20-len(hello))
	for _, encoding := range []string{"gzip", "zstd"} {
		if got := p.post("/v1/responses", compress(t, encoding, atLimit), "Content-Encoding", encoding); got.status != http.StatusOK {
			t.Errorf("%s at the limit: %v", encoding, got)
		}
		if got := p.post("/v1/responses", compress(t, encoding, atLimit+" "), "Content-Encoding", encoding); got.status != http.StatusRequestEntityTooLarge {
			t.Errorf("%s past the limit: %v", encoding, got)
		}
	}
}

func TestBadRequestsNameTheirCauseAndReachNoProvider(t *testing.T) {
	up := fake.Chat(t, fake.Reply{Text: "control"}).RequireKey("sk-from-env")
	p := start(t, `{"providers":{"p":`+chatProvider(up.URL, `"apiKey":"$SET_KEY"`)+`,"unset":`+chatProvider(up.URL, `"apiKey":"${NO_KEY}"`)+`}}`)
	for _, c := range []struct {
		body        string
		headers     []string
		status      int
		code, cause string
	}{
		{`{"model":"p/m","input":[{"role":`, nil, 400, "invalid_request_error", "not valid JSON"},
		{`{"model":"p/m","input":[{"role":7}]}`, nil, 400, "invalid_request_error", "input.0.role"},
		{`{"model":"p/m","input":{}}`, nil, 400, "invalid_request_error", "input must be an array"},
		{`{"model":"p/m","input":[` + strings.Repeat(`{"x":[`, 1<<20), nil, 400, "invalid_request_error", "depth"},
		{`{"input":"hi"}`, nil, 400, "invalid_request_error", "model"},
		{hello, []string{"Content-Encoding", "zstd"}, 400, "invalid_request_error", "cannot read"},
		{`{"model":"typo/m","input":"hi"}`, nil, 404, "model_not_found", "typo/m"},
		{`{"model":"unset/m","input":"hi"}`, nil, 400, "provider_misconfigured", "NO_KEY"},
		{hello, []string{"Origin", "https://evil.example"}, 403, "origin_rejected", "Origin"},
		{hello, []string{"Host", "evil.example"}, 403, "origin_rejected", "Host"},
	} {
		got := p.post("/v1/responses", c.body, c.headers...)
		if got.status != c.status || gjson.Get(got.body, "error.code").Str != c.code || !strings.Contains(got.body, c.cause) {
			t.Errorf("%.50s: %d %s", c.body, got.status, got.body)
		}
	}
	if got := p.post("/v1/responses", hello, "Origin", "http://localhost:3000", "Authorization", "Bearer callers-own"); got.status != http.StatusOK || len(up.Requests()) != 1 {
		t.Errorf("control: %v after %d upstream requests", got, len(up.Requests()))
	}
}

func TestCompactionTravelsThroughTheClient(t *testing.T) {
	overflow := fake.Reply{Status: 400, Body: `{"error":{"message":"maximum context length"}}`}
	up := fake.Chat(t, overflow, fake.Reply{Reasoning: "hm", Text: "NOTES"}, fake.Reply{Text: "ok"}, fake.Reply{Text: "OLD FORM"}, fake.Reply{Text: "cut", Finish: "length"})
	p := startChat(t, up.URL)
	const trigger = `{"model":"p/m","stream":true,"tools":[{"type":"function","name":"f"}],"input":[{"role":"user","content":"task"},
		{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":"BULK"},{"type":"compaction_trigger"}]}`
	got := p.post("/v1/responses", strings.Replace(trigger, "BULK", strings.Repeat("bulk ", 2000), 1)).json()
	expect(t, got, doneItems+".type", `["compaction"]`, lastEvent+".type", "response.completed")
	if retry := up.Requests()[1]; len(retry.Tools) > 0 || bytes.Contains(retry.Body, []byte("bulk")) || !strings.Contains(retry.Text("user"), "task") {
		t.Errorf("the shortened request: %s", retry.Body)
	}

	startChat(t, up.URL).post("/v1/responses", `{"model":"p/m","input":`+gjson.Get(got, doneItems).Raw+`}`)
	if text := up.Requests()[2].Text("user"); !strings.HasSuffix(text, "NOTES") {
		t.Errorf("another process read the summary as %q", text)
	}
	expect(t, p.post("/v1/responses/compact", `{"model":"p/m","input":"task"}`).body, `output.#(content.0.text%"*OLD FORM").role`, "user")
	if got := p.post("/v1/responses", trigger); got.status != http.StatusBadGateway {
		t.Errorf("a summary that was cut short: %v", got)
	}
}

func TestLogsAndFramesHoldNoKeyOrText(t *testing.T) {
	up := fake.Chat(t, fake.Reply{Text: "ANSWER"}, fake.Reply{Status: 400, Body: `{"error":{"message":"PROMPT with sk-from-env"}}`})
	p := startChat(t, up.URL, `"apiKey":"${SET_KEY}"`)
	p.post("/v1/responses", `{"model":"p/m","input":"PROMPT"}`)
	expect(t, p.post("/v1/responses", `{"model":"p/m","input":"PROMPT"}`).body, "error.message", "PROMPT with [redacted]")
	p.post("/v1/responses", `{"model":"p/m","input":"PROMPT`)
	log := p.logged()
	if strings.Count(log, `"message":"turn"`) != 3 || !strings.Contains(log, "[ocx:openai-chat:finish]") {
		t.Errorf("a turn or its frames are missing:\n%s", log)
	}
	for _, secret := range []string{"PROMPT", "ANSWER", "sk-from-env"} {
		if strings.Contains(log, secret) {
			t.Errorf("%s is in the log:\n%s", secret, log)
		}
	}
}
