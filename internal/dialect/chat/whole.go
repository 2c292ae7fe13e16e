package chat

import (
	"cmp"
	"slices"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// Whole is the body of a completion that is not streamed.
func (e *Encoder) Whole(reply *turn.Reply) []byte {
	var top, choice, message merged
	for _, raw := range reply.Raw {
		x, usage := extrasOf(raw)
		e.usage = cmp.Or(usage, e.usage)
		top.add("{"+x.chunk+"}", 0)
		choice.add("{"+x.choice+"}", 2) // as deep as logprobs.content
		message.add("{"+x.message+"}", 1)
	}
	w := new(jsonx.Writer)
	w.Object(func() {
		w.Literal(e.head)
		top.write(w)
		w.Key("choices").Array(func() {
			w.Object(func() {
				w.Key("index").Int(0)
				w.Key("message").Object(func() {
					e.message(w, reply.Parts)
					message.write(w)
				})
				choice.write(w)
				w.Key("finish_reason").Str(e.finishReason(&reply.End))
			})
		})
		e.writeUsage(w, reply.Usage)
	})
	return w.Buf
}

func (e *Encoder) message(w *jsonx.Writer, parts []turn.Part) {
	list := func(key string, belongs func(turn.Part) bool, write func(turn.Part)) {
		if !slices.ContainsFunc(parts, belongs) {
			return
		}
		w.Key(key).Array(func() {
			for _, part := range parts {
				if belongs(part) {
					write(part)
				}
			}
		})
	}
	w.Key("role").Str("assistant")
	if text := turn.Text(parts, turn.TextPart, ""); text.IsZero() && turn.Has(parts, turn.CallPart) {
		w.Key("content").Literal("null")
	} else {
		w.Key("content").Text(text)
	}
	if reasoning := turn.Text(parts, turn.ReasoningPart, ""); !reasoning.IsZero() {
		w.Key("reasoning_content").Text(reasoning)
	}
	list("reasoning_details", func(p turn.Part) bool { return p.Seal != "" }, func(p turn.Part) { e.detail(w, p.Text, p.Seal) })
	list("tool_calls", func(p turn.Part) bool { return p.Call != nil }, func(p turn.Part) { e.call(w, p.Call, false) })
}
