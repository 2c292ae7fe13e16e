package main

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"opencodex/internal/fake"
)

// A wire is how the mock provider speaks.
type wire struct {
	adapter string
	check   func(body []byte, extensions ...string) error
	events  func(answer []string) []string
	read    reader
}

// each fills the one verb of format with each piece, as a JSON string.
func each(format string, answer []string) []string {
	events := make([]string, len(answer))
	for i, piece := range answer {
		events[i] = fmt.Sprintf(format, encode(piece))
	}
	return events
}

func between(first, deltas []string, last ...string) []string {
	return append(append(first, deltas...), last...)
}

func data(object string) string { return "data: " + object + "\n\n" }

// typed frames an event that names its type twice. Any fields begin with a comma.
func typed(kind, fields string) string {
	return "event: " + kind + "\n" + data(`{"type":"`+kind+`"`+fields+`}`)
}

func chat() wire {
	return chatWire(`{"role":"assistant","content":""}`, `{"content":%s}`, "content", `"stop"`)
}

func chatCall() wire {
	return chatWire(`{"role":"assistant","tool_calls":[{"index":0,"id":"call_new","type":"function","function":{"name":"tool_0","arguments":""}}]}`,
		`{"tool_calls":[{"index":0,"function":{"arguments":%s}}]}`, "tool_calls.0.function.arguments", `"tool_calls"`)
}

func chatWire(opening, delta, path, finish string) wire {
	const head = `{"id":"chatcmpl-9xK2mQ7vT4bN8cR1sW5yZ3aLp","object":"chat.completion.chunk","created":1767225600,"model":"coder",`
	choice := func(delta, finish string) string {
		return data(head + `"choices":[{"index":0,"delta":` + delta + `,"logprobs":null,"finish_reason":` + finish + `}]}`)
	}
	path = "choices.0.delta." + path
	return wire{"openai-chat", fake.CheckChat, func(answer []string) []string {
		return between([]string{choice(opening, "null")}, each(choice(delta, "null"), answer), choice("{}", finish),
			data(head+`"choices":[],"usage":{"prompt_tokens":50000,"completion_tokens":500,"total_tokens":50500}}`), data("[DONE]"))
	}, func(data []byte) (string, bool) {
		return gjson.GetBytes(data, path).Str, string(data) == "[DONE]"
	}}
}

// cursor is played by cursorMock. The floor cannot hold that dialogue, so it carries a chat stream.
func cursor() wire {
	w := chat()
	w.adapter = "cursor"
	return w
}

func anthropic() wire {
	return wire{"anthropic", fake.CheckAnthropic, func(answer []string) []string {
		return between([]string{
			typed("message_start", `,"message":{"id":"msg_01XFDUDYJgAACzvnptvVoYEL","type":"message","role":"assistant","model":"coder",`+
				`"content":[],"stop_reason":null,"usage":{"input_tokens":50000,"output_tokens":1}}`),
			typed("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		}, each(typed("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%s}`), answer),
			typed("content_block_stop", `,"index":0`),
			typed("message_delta", `,"delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":500}`),
			typed("message_stop", ""))
	}, messages().read}
}

func google() wire {
	chunk := func(text, finish string) string {
		return data(`{"candidates":[{"content":{"parts":[{"text":` + text + `}],"role":"model"}` + finish + `,"index":0}],` +
			`"usageMetadata":{"promptTokenCount":50000,"candidatesTokenCount":500,"totalTokenCount":50500},` +
			`"modelVersion":"coder","responseId":"mQ7vT4bN8cR1sW5yZ3aLp9x"}`)
	}
	return wire{"google", fake.CheckGemini, func(answer []string) []string {
		return append(each(chunk("%s", ""), answer), chunk(`""`, `,"finishReason":"STOP"`))
	}, func(data []byte) (string, bool) {
		candidate := gjson.GetBytes(data, "candidates.0")
		return candidate.Get("content.parts.0.text").Str, candidate.Get("finishReason").Str == "STOP"
	}}
}

func openAIResponses() wire {
	const (
		at       = `,"item_id":"msg_68af4030592c81938ec0a5fbab4a3e9f","output_index":0,"content_index":0`
		item     = `{"id":"msg_68af4030592c81938ec0a5fbab4a3e9f","type":"message","role":"assistant","status":%q,"content":[%s]}`
		part     = `{"type":"output_text","annotations":[],"text":%s}`
		response = `,"response":{"id":"resp_68af40337e58819392e935fb404414d0","object":"response","created_at":1767225600,` +
			`"model":"coder","status":%q,"output":[%s],"usage":%s}`
	)
	return wire{"openai-responses", fake.CheckResponses, func(answer []string) []string {
		whole := encode(strings.Join(answer, ""))
		done := fmt.Sprintf(item, "completed", fmt.Sprintf(part, whole))
		events := between([]string{
			typed("response.created", fmt.Sprintf(response, "in_progress", "", "null")),
			typed("response.output_item.added", `,"output_index":0,"item":`+fmt.Sprintf(item, "in_progress", "")),
			typed("response.content_part.added", at+`,"part":`+fmt.Sprintf(part, `""`)),
		}, each(typed("response.output_text.delta", at+`,"delta":%s,"logprobs":[]`), answer),
			typed("response.output_text.done", at+`,"text":`+whole),
			typed("response.content_part.done", at+`,"part":`+fmt.Sprintf(part, whole)),
			typed("response.output_item.done", `,"output_index":0,"item":`+done),
			typed("response.completed", fmt.Sprintf(response, "completed", done, `{"input_tokens":50000,"output_tokens":500,"total_tokens":50500}`)))
		for i, event := range events {
			events[i] = strings.Replace(event, `",`, fmt.Sprintf(`","sequence_number":%d,`, i), 1)
		}
		return events
	}, responses().read}
}
