package main

import (
	"fmt"

	"github.com/tidwall/gjson"

	"opencodex/internal/fake"
)

// A reader takes one event's data and returns its answer text, and whether it ends the turn well.
type reader func(data []byte) (text string, finished bool)

// A dialect is how a client speaks to opencodex.
type dialect struct {
	path    string
	request func(workload) []byte
	read    reader
}

// A wire is how the mock provider speaks.
type wire struct {
	adapter string
	check   func(body []byte) error
	events  func(answer []string) []string
	read    reader
}

func responses() dialect {
	return dialect{path: "/v1/responses", request: responsesRequest, read: func(data []byte) (string, bool) {
		kind := gjson.GetBytes(data, "type").Str
		if kind == "response.output_text.delta" {
			return gjson.GetBytes(data, "delta").Str, false
		}
		return "", kind == "response.completed"
	}}
}

func responsesRequest(w workload) []byte {
	var tools, input []object
	for i := range w.tools {
		tools = append(tools, object{
			"type": "function", "name": fmt.Sprint("tool_", i), "description": text(i, 600), "strict": false,
			"parameters": object{"type": "object", "required": []string{"cmd"}, "additionalProperties": false, "properties": object{
				"cmd":     object{"type": "string", "description": "The command to run, as the user's shell would read it."},
				"workdir": object{"type": "string", "description": "The folder to run it in. The default is the turn's own."},
				"timeout": object{"type": "number", "description": "How long to wait for it, in milliseconds."},
			}},
		})
	}
	for i := range w.items {
		body, id := text(i, w.itemBytes), fmt.Sprint("call_", i/4)
		input = append(input, [...]object{
			{"type": "message", "role": "user", "content": []object{{"type": "input_text", "text": body}}},
			{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": body}}},
			{"type": "function_call", "call_id": id, "name": "tool_0", "arguments": encode(object{"cmd": body})},
			{"type": "function_call_output", "call_id": id, "output": body},
		}[i%4])
	}
	return []byte(encode(object{
		"model": "mock/coder", "instructions": text(0, w.instructionBytes), "tools": tools, "input": input,
		"tool_choice": "auto", "parallel_tool_calls": true, "reasoning": object{"effort": "medium"}, "store": false, "stream": true,
	}))
}

func chat() wire {
	return wire{
		adapter: "openai-chat",
		check:   func(body []byte) error { return fake.CheckChat(body) },
		events:  chatEvents,
		read: func(data []byte) (string, bool) {
			return gjson.GetBytes(data, "choices.0.delta.content").Str, string(data) == "[DONE]"
		},
	}
}

func chatEvents(answer []string) []string {
	const (
		head   = `data: {"id":"chatcmpl-9xK2mQ7vT4bN8cR1sW5yZ3aLp","object":"chat.completion.chunk","created":1767225600,"model":"coder",`
		choice = head + `"choices":[{"index":0,"delta":%s,"logprobs":null,"finish_reason":%s}]}` + "\n\n"
		usage  = head + `"choices":[],"usage":{"prompt_tokens":50000,"completion_tokens":%d,"total_tokens":%d}}` + "\n\n"
	)
	events := []string{fmt.Sprintf(choice, `{"role":"assistant","content":""}`, "null")}
	for _, piece := range answer {
		events = append(events, fmt.Sprintf(choice, encode(object{"content": piece}), "null"))
	}
	return append(events, fmt.Sprintf(choice, "{}", `"stop"`), fmt.Sprintf(usage, len(answer), 50000+len(answer)), "data: [DONE]\n\n")
}
