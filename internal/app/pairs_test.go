package app_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"opencodex/internal/fake"
)

// These helpers say one conversation in each dialect, so that a rule can be tested for every pair of client and wire.

// A step is one item of a history.
type step struct {
	kind           string // user, system, assistant, thought, call, result or image (a result that is one)
	text           string // for a call, its arguments
	id, name, seal string
}

func userSaid(text string) step           { return step{kind: "user", text: text} }
func modelCalled(id, name, a string) step { return step{kind: "call", id: id, name: name, text: a} }
func toolReturned(id, text string) step   { return step{kind: "result", id: id, text: text} }

const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="

type jsonObject = map[string]any

func marshalled(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

type pairClient struct {
	name, path string
	body       func(model string, tools []string, history []step) jsonObject
	// steps reads a whole reply as the client would store it.
	steps func(reply gjson.Result) []step
}

func (c pairClient) ask(p *running, model string, tools []string, history ...step) answer {
	p.t.Helper()
	return p.post(c.path, marshalled(c.body(model, tools, history)))
}

func (c pairClient) stream(p *running, model string, tools []string, history ...step) answer {
	p.t.Helper()
	body := c.body(model, tools, history)
	body["stream"] = true
	return p.post(c.path, marshalled(body))
}

func mapped[T, U any](in []T, f func(T) U) []U {
	out := make([]U, len(in))
	for i, v := range in {
		out[i] = f(v)
	}
	return out
}

var anySchema = jsonObject{"type": "object", "properties": jsonObject{"path": jsonObject{"type": "string"}}}

var codexClient = pairClient{
	"responses", "/v1/responses",
	func(model string, tools []string, history []step) jsonObject {
		return jsonObject{
			"model": model, "store": false, "reasoning": jsonObject{"effort": "high"}, "include": []string{"reasoning.encrypted_content"},
			"tools": mapped(tools, func(n string) any { return jsonObject{"type": "function", "name": n, "parameters": anySchema} }),
			"input": mapped(history, func(s step) any {
				switch s.kind {
				case "thought":
					return jsonObject{"type": "reasoning", "id": "rs_1", "summary": []any{jsonObject{"type": "summary_text", "text": s.text}}, "encrypted_content": s.seal}
				case "call":
					return jsonObject{"type": "function_call", "call_id": s.id, "name": s.name, "arguments": s.text}
				case "result":
					return jsonObject{"type": "function_call_output", "call_id": s.id, "output": s.text}
				case "image":
					return jsonObject{"type": "function_call_output", "call_id": s.id, "output": []any{jsonObject{"type": "input_image", "image_url": "data:image/png;base64," + onePixel}}}
				case "assistant":
					return jsonObject{"type": "message", "role": s.kind, "content": []any{jsonObject{"type": "output_text", "text": s.text}}}
				}
				return jsonObject{"type": "message", "role": strings.Replace(s.kind, "system", "developer", 1), "content": []any{jsonObject{"type": "input_text", "text": s.text}}}
			}),
		}
	},
	func(reply gjson.Result) []step {
		return mapped(reply.Get("output").Array(), func(item gjson.Result) step {
			switch item.Get("type").Str {
			case "reasoning":
				return step{kind: "thought", text: item.Get("summary.0.text").Str, seal: item.Get("encrypted_content").Str}
			case "function_call":
				return modelCalled(item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").Str)
			}
			return step{kind: "assistant", text: item.Get("content.0.text").Str}
		})
	},
}

var claudeClient = pairClient{
	"messages", "/v1/messages",
	func(model string, tools []string, history []step) jsonObject {
		return jsonObject{
			"model": model, "max_tokens": 32000, "thinking": jsonObject{"type": "adaptive"}, "output_config": jsonObject{"effort": "high"},
			"tools": mapped(tools, func(n string) any { return jsonObject{"name": n, "input_schema": anySchema} }),
			"messages": mapped(history, func(s step) any {
				role, block := s.kind, jsonObject{"type": "text", "text": s.text}
				switch s.kind {
				case "thought":
					role, block = "assistant", jsonObject{"type": "thinking", "thinking": s.text, "signature": s.seal}
				case "call":
					input := json.RawMessage("{}")
					if json.Valid([]byte(s.text)) {
						input = json.RawMessage(s.text)
					}
					role, block = "assistant", jsonObject{"type": "tool_use", "id": s.id, "name": s.name, "input": input}
				case "result":
					role, block = "user", jsonObject{"type": "tool_result", "tool_use_id": s.id, "content": s.text}
				case "image":
					image := jsonObject{"type": "image", "source": jsonObject{"type": "base64", "media_type": "image/png", "data": onePixel}}
					role, block = "user", jsonObject{"type": "tool_result", "tool_use_id": s.id, "content": []any{image}}
				}
				return jsonObject{"role": role, "content": []any{block}}
			}),
		}
	},
	func(reply gjson.Result) []step {
		return mapped(reply.Get("content").Array(), func(block gjson.Result) step {
			switch block.Get("type").Str {
			case "thinking":
				return step{kind: "thought", text: block.Get("thinking").Str, seal: block.Get("signature").Str}
			case "tool_use":
				return modelCalled(block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw)
			}
			return step{kind: "assistant", text: block.Get("text").Str}
		})
	},
}

var sdkClient = pairClient{
	"chat", "/v1/chat/completions",
	func(model string, tools []string, history []step) jsonObject {
		return jsonObject{
			"model": model,
			"tools": mapped(tools, func(n string) any {
				return jsonObject{"type": "function", "function": jsonObject{"name": n, "parameters": anySchema}}
			}),
			"messages": mapped(history, func(s step) any {
				switch s.kind {
				case "thought":
					return jsonObject{"role": "assistant", "content": "", "reasoning_content": s.text}
				case "call":
					call := jsonObject{"id": s.id, "type": "function", "function": jsonObject{"name": s.name, "arguments": s.text}}
					return jsonObject{"role": "assistant", "tool_calls": []any{call}}
				case "result":
					return jsonObject{"role": "tool", "tool_call_id": s.id, "content": s.text}
				case "image":
					image := jsonObject{"type": "image_url", "image_url": jsonObject{"url": "data:image/png;base64," + onePixel}}
					return jsonObject{"role": "tool", "tool_call_id": s.id, "content": []any{image}}
				}
				return jsonObject{"role": s.kind, "content": s.text}
			}),
		}
	},
	func(reply gjson.Result) (steps []step) {
		if text := reply.Get("choices.0.message.content").Str; text != "" {
			steps = append(steps, step{kind: "assistant", text: text})
		}
		for _, call := range reply.Get("choices.0.message.tool_calls").Array() {
			steps = append(steps, modelCalled(call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").Str))
		}
		return steps
	},
}

var pairClients = []pairClient{codexClient, claudeClient, sdkClient}

type pairWire struct {
	adapter, model string
	history        string // the path of the history in a request
	serve          func(testing.TB, ...fake.Reply) *fake.Server
}

var (
	chatWire      = pairWire{"openai-chat", "m", "messages", fake.Chat}
	responsesWire = pairWire{"openai-responses", "m", "input", fake.Responses}
	anthropicWire = pairWire{"anthropic", "claude-opus-4-7", "messages", fake.Anthropic}
	geminiWire    = pairWire{"google", "gemini-3-pro", "contents", fake.Gemini}
	pairWires     = []pairWire{chatWire, responsesWire, anthropicWire, geminiWire}
)

// start runs a strict server of the wire behind a proxy, as the provider p.
func (w pairWire) start(t *testing.T, replies ...fake.Reply) (p *running, up *fake.Server, model string) {
	t.Helper()
	up = w.serve(t, replies...)
	return start(t, `{"providers":{"p":`+provider(w.adapter, up.URL)+`}}`), up, "p/" + w.model
}

func everyPair(t *testing.T, test func(*testing.T, pairClient, pairWire)) {
	t.Helper()
	for _, c := range pairClients {
		for _, w := range pairWires {
			t.Run(c.name+" to "+w.adapter, func(t *testing.T) { test(t, c, w) })
		}
	}
}

// reply checks that an answer is a success, and reads it.
func (c pairClient) reply(t testing.TB, a answer) []step {
	t.Helper()
	if a.status != 200 {
		t.Fatalf("%d %s", a.status, a.body)
	}
	return c.steps(gjson.Parse(a.body))
}

func lastRequest(up *fake.Server) fake.Request {
	all := up.Requests()
	return all[len(all)-1]
}
