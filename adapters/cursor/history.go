package cursor

import (
	"fmt"
	"strings"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/adapters/cursor/modelid"
	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// An entry is one piece of replayed history. Its text becomes a root, which is
// what the model reads; turns and their steps are only for Cursor's display.
type entry struct {
	role      string
	text      string // empty for an entry that is only steps
	opensTurn bool
	note      bool                        // the client's own message, which is never what a task began with
	result    *result                     // what text was made from
	trailing  bool                        // the model has not yet seen it
	steps     []*agentpb.ConversationStep // for native models; others get text as a step

	encoded     []byte // the root,
	encodedText string // while text is still this
}

// A result is a call with its outcome.
type result struct {
	id, name, args, output string
	failed                 bool
	times                  int
}

// The lines that open a result. Models sometimes echo them.
const (
	resultMarker = "[Tool Result]"
	errorMarker  = "[Tool Error]"
	innerMarker  = "[tool_result]"
)

// String words the result. Without the invoked line, models run the command again.
func (r *result) String() string {
	marker := resultMarker
	if r.failed {
		marker = errorMarker
	}
	return fmt.Sprintf("%s\n%s\ncall_id: %s\nname: %s\ninvoked: %s with %s\nis_error: %t\noutput:\n%s%s",
		marker, innerMarker, strings.ReplaceAll(r.id, "\n", " "), r.name, r.name, r.args, r.failed, r.output, repeats(r.times))
}

func repeats(times int) string {
	if times < 2 {
		return ""
	}
	return fmt.Sprintf("\n[This happened %d times in a row.]", times)
}

func (e *entry) root() []byte {
	if e.encoded != nil && e.encodedText == e.text {
		return e.encoded
	}
	var w jsonx.Writer
	w.Object(func() {
		w.Key("role").Str(e.role)
		if w.Key("content"); e.role == "system" {
			w.Str(e.text)
			return
		}
		w.Array(func() {
			w.Object(func() {
				w.Key("type").Str("text")
				w.Key("text").Str(e.text)
			})
		})
	})
	e.encoded, e.encodedText = w.Buf, e.text
	return w.Buf
}

// resultsAsText reports whether the model must be shown tool results as text, and then told to go on.
func resultsAsText(m modelid.Model) bool {
	return !m.Native || strings.HasPrefix(m.Base, "composer-2.5")
}

// historian turns messages into entries.
type historian struct {
	model   modelid.Model
	tools   *toolset
	entries []entry
}

func (h *historian) read(messages []turn.Message) []entry {
	for i, m := range messages {
		if len(h.entries) == 0 && m.Role == turn.Assistant {
			h.entries = append(h.entries, entry{role: "user", text: "(The conversation begins.)", opensTurn: true})
		}
		switch m.Role {
		case turn.Assistant:
			h.assistant(m.Parts)
		case turn.Results:
			h.results(messages[i-1].Parts, m.Parts, i == len(messages)-1)
		default:
			h.entries = append(h.entries, entry{role: "user", text: plainText(m.Parts, nil), opensTurn: true, note: m.Role == turn.System})
		}
	}
	if h.model.Native {
		return h.entries
	}
	return folded(h.entries)
}

// assistant leaves calls out: a model copies a call that it sees written as text.
func (h *historian) assistant(parts []turn.Part) {
	e := entry{role: "assistant", text: withoutEchoes(turn.Text(parts, turn.TextPart, "\n\n").String())}
	if h.model.Native {
		thought := turn.Text(parts, turn.ReasoningPart, "\n").String()
		if thought != "" {
			e.steps = append(e.steps, &agentpb.ConversationStep{Kind: &agentpb.ConversationStep_ThinkingMessage{ThinkingMessage: &agentpb.ThinkingMessage{Text: thought}}})
		}
		if e.text != "" {
			e.steps = append(e.steps, textStep(e.text))
		}
		e.text = strings.TrimSpace(thought + "\n\n" + e.text)
	}
	if e.text != "" {
		h.entries = append(h.entries, e)
	}
}

// results go in the assistant's role: as the user's they are taken for a new question.
func (h *historian) results(asked, answered []turn.Part, trailing bool) {
	for _, part := range asked {
		if part.Call == nil {
			continue
		}
		outcome := answered[0].Result
		answered = answered[1:]
		r := &result{
			id: cursorID(part.Call.ID), name: h.tools.nameOnWire(part.Call.Name), args: part.Call.Args,
			output: plainText(outcome.Parts, nil), failed: outcome.Failed,
		}
		e := entry{role: "assistant", trailing: trailing}
		if resultsAsText(h.model) {
			e.text, e.result = r.String(), r
		}
		if h.model.Native {
			e.steps = append(e.steps, callStep(r))
		}
		h.entries = append(h.entries, e)
	}
}

// plainText writes parts as text, with a marker for each image or file. Attached says which images go with the action.
func plainText(parts []turn.Part, attached map[*turn.Media]bool) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		switch {
		case part.Kind == turn.FilePart:
			texts[i] = "[A file was here, which this model cannot read.]"
		case attached[part.Media]:
			texts[i] = "[Image attached.]"
		case part.Media != nil:
			texts[i] = "[An image was here. You can see it only if it is attached to the latest message.]"
		default:
			texts[i] = part.Text.String()
		}
	}
	return strings.Join(texts, "\n\n")
}

// folded makes one entry of a run of equal ones, which would teach the model to go on repeating.
func folded(entries []entry) (out []entry) {
	same := func(a, b *entry) bool {
		if a.result == nil || b.result == nil {
			return a.role == b.role && a.text == b.text
		}
		return a.result.name == b.result.name && a.result.args == b.result.args && a.result.output == b.result.output
	}
	times := 1
	for i, e := range entries {
		if i+1 < len(entries) && same(&e, &entries[i+1]) {
			times++
			continue
		}
		if e.text += repeats(times); e.result != nil {
			e.result.times = times
		}
		if out = append(out, e); times >= 3 && !e.opensTurn {
			out = append(out, entry{role: "user", trailing: e.trailing, text: "The same step has given the same result several times. Try another approach."})
		}
		times = 1
	}
	return out
}

func textStep(text string) *agentpb.ConversationStep {
	return &agentpb.ConversationStep{Kind: &agentpb.ConversationStep_AssistantMessage{AssistantMessage: &agentpb.AssistantMessage{Text: text}}}
}

func callStep(r *result) *agentpb.ConversationStep {
	output := &agentpb.McpToolResultContentItem{Kind: &agentpb.McpToolResultContentItem_Text{Text: &agentpb.McpTextContent{Text: r.output}}}
	call := &agentpb.McpToolCall{
		Args: &agentpb.McpArgs{Name: r.name, ToolName: r.name, ProviderIdentifier: toolProvider, ToolCallId: r.id, Args: encodeArguments(r.args)},
		Result: &agentpb.McpToolResult{Kind: &agentpb.McpToolResult_Success{
			Success: &agentpb.McpSuccess{Content: []*agentpb.McpToolResultContentItem{output}, IsError: r.failed},
		}},
	}
	return &agentpb.ConversationStep{Kind: &agentpb.ConversationStep_ToolCall{
		ToolCall: &agentpb.ToolCall{Kind: &agentpb.ToolCall_McpToolCall{McpToolCall: call}},
	}}
}
