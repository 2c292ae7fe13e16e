package fake

import (
	"reflect"
	"strings"
	"testing"
)

const (
	toolList   = `"tools":[{"type":"function","function":{"name":"read","description":"Reads.","parameters":{"type":"object"}}}]`
	callList   = `"tool_calls":[{"id":"c1","type":"function","function":{"name":"read","arguments":"{}"}}]`
	callTurn   = `{"role":"assistant","content":null,` + callList + `}`
	resultTurn = `{"role":"tool","tool_call_id":"c1","content":"done"}`
	imagePart  = `{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}}`
	userTurn   = `{"role":"user","content":[{"type":"text","text":"look"},` + imagePart + `]}`
	goodChat   = `{"model":"coder","stream":true,"stream_options":{"include_usage":true},"tool_choice":"auto",` + toolList +
		`,"messages":[{"role":"system","content":"rules"},` + userTurn + `,` + callTurn + `,` + resultTurn + `]}`
)

func TestChatRequestIsReadWireNeutrally(t *testing.T) {
	got, err := new(checker).run(decodeChat, []byte(goodChat))
	want := Request{
		Model: "coder",
		Tools: []Tool{{"read", "Reads.", []byte(`{"type":"object"}`)}},
		Messages: []Message{
			{Role: "system", Text: "rules"},
			{Role: "user", Text: "look", Images: []string{"data:image/png;base64,AA=="}},
			{Role: "assistant", Calls: []Call{{"c1", "read", "{}"}}},
			{Role: "tool", Results: []Result{{"c1", "done"}}},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

// Each case makes one edit to a request that is accepted.
func TestCheckChatRefuses(t *testing.T) {
	for _, c := range []struct{ name, old, edit, reason, extension string }{
		{"broken JSON", `]}`, `]`, "the body", ""},
		{"invalid UTF-8", "rules", "\xff", "UTF-8", ""},
		{"no model", `"model":"coder",`, ``, "model is required", ""},
		{"no stream", `"stream":true,`, ``, "stream must", ""},
		{"an unanswered call", `,` + resultTurn, ``, "unanswered", ""},
		{"a message before the result", resultTurn, userTurn + `,` + resultTurn, "unanswered", ""},
		{"a result with no call", callTurn + `,`, ``, "no open call", ""},
		{"a second result", resultTurn, resultTurn + `,` + resultTurn, "no open call", ""},
		{"a reused id", resultTurn, resultTurn + `,` + callTurn + `,` + resultTurn, "used twice", ""},
		{"a long id", `"c1"`, `"` + strings.Repeat("c", 41) + `"`, "40 characters", ""},
		{"a long name", `"read","description"`, `"` + strings.Repeat("n", 65) + `","description"`, "does not match", ""},
		{"a bad name in history", `"read","arguments"`, `"fs.read","arguments"`, "does not match", ""},
		{"empty arguments", `"{}"`, `""`, "JSON object", ""},
		{"null arguments", `"{}"`, `"null"`, "JSON object", ""},
		{"array arguments", `"{}"`, `"[]"`, "JSON object", ""},
		{"arguments as an object", `"{}"`, `{}`, "arguments", ""},
		{"no parameters", `,"parameters":{"type":"object"}`, ``, "parameters", ""},
		{"parameters of another type", `"object"`, `"string"`, "parameters", ""},
		{"a freeform tool", `[{"type":"function"`, `[{"type":"custom"`, `"function"`, ""},
		{"empty tools", toolList, `"tools":[]`, "tools must not be empty", ""},
		{"empty calls", callList, `"tool_calls":[]`, "tool_calls must not be empty", ""},
		{"a choice with no tools", toolList + `,`, ``, "needs tools", ""},
		{"an undeclared choice", `"auto"`, `{"type":"function","function":{"name":"x"}}`, "undeclared", ""},
		{"an image in a result", `"done"`, `[` + imagePart + `]`, "only a user", ""},
		{"an image as text", `"done"`, `"data:image/png;base64,AA=="`, "image as text", ""},
		{"an empty message", `"rules"`, `""`, "is empty", ""},
		{"a Responses part", `"type":"text"`, `"type":"input_text"`, "unknown type", ""},
		{"max_tokens to a reasoning model", `"coder"`, `"o3","max_tokens":9`, "max_tokens", ""},
		{"temperature to a reasoning model", `"coder"`, `"gpt-5","temperature":1`, "temperature", ""},
		{"the developer role", `"system"`, `"developer"`, "unknown role", "developer"},
		{"a late system message", userTurn, `{"role":"system","content":"more"}`, "come first", "system"},
		{"an unknown field", `"stream":true`, `"stream":true,"reasoning":{}`, "unknown field", "reasoning"},
		{"an unknown message field", `"content":null`, `"reasoning_content":"x"`, "unknown field", "reasoning_content"},
		{"an unknown part field", `"text":"look"`, `"text":"look","cache_control":{}`, "unknown field", "cache_control"},
	} {
		body := []byte(strings.ReplaceAll(goodChat, c.old, c.edit))
		if err := CheckChat(body); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s: error = %v, want one about %q", c.name, err, c.reason)
		}
		if c.extension == "" {
			continue
		}
		if err := CheckChat(body, c.extension); err != nil {
			t.Errorf("%s, allowed: %v", c.name, err)
		}
	}
}
