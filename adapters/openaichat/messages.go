package openaichat

import (
	"cmp"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

func (w *encoder) messages(p *turn.Prepared) {
	system, rest := p.Leading()
	if len(system) > 0 {
		w.message("system", system)
	}
	for _, m := range rest {
		switch {
		case m.Role == turn.Assistant:
			w.assistant(m.Parts)
		case m.Role == turn.Results:
			w.results(m.Parts)
		case m.Role == turn.User:
			w.message("user", m.Parts)
		case w.LateSystemRole != "":
			w.message(w.LateSystemRole, m.Parts)
		default:
			w.message("user", []turn.Part{turn.LateSystem(m.Parts)})
		}
	}
}

// message writes text as one string, which every server takes, and media as a list of parts.
func (w *encoder) message(role string, parts []turn.Part) {
	w.Object(func() {
		w.Key("role").Str(role)
		if !turn.HasMedia(parts) {
			w.Key("content").Text(turn.Text(parts, turn.TextPart, "\n\n"))
			return
		}
		w.Key("content").Array(func() {
			for _, part := range parts {
				w.Object(func() { w.part(part) })
			}
		})
	})
}

func (w *encoder) part(part turn.Part) {
	switch part.Kind {
	case turn.ImagePart:
		w.Key("type").Str("image_url")
		w.Key("image_url").Object(func() {
			w.Key("url").Text(part.Media.URL)
			if detail := part.Media.Detail; detail == "low" || detail == "high" {
				w.Key("detail").Str(detail)
			}
		})
	case turn.FilePart:
		w.Key("type").Str("file")
		w.Key("file").Object(func() {
			w.Key("filename").Str(cmp.Or(part.Media.Name, "document.pdf"))
			w.Key("file_data").Text(part.Media.URL)
		})
	default:
		w.Key("type").Str("text")
		w.Key("text").Text(part.Text)
	}
}

func (w *encoder) assistant(parts []turn.Part) {
	text, hasCalls := turn.Text(parts, turn.TextPart, "\n\n"), turn.Has(parts, turn.CallPart)
	if text.IsZero() && !hasCalls {
		return
	}
	w.Object(func() {
		w.Key("role").Str("assistant")
		if text.IsZero() {
			w.Key("content").Literal("null")
		} else {
			w.Key("content").Text(text)
		}
		var reasoning jsonx.Text
		if w.ReplayReasoning {
			reasoning = turn.Text(parts, turn.ReasoningPart, "")
		}
		if !reasoning.IsZero() {
			w.Key("reasoning_content").Text(reasoning)
		} else if hasCalls && w.ReasoningPlaceholder {
			w.Key("reasoning_content").Str(" ")
		}
		if !hasCalls {
			return
		}
		w.Key("tool_calls").Array(func() {
			for _, part := range parts {
				if c := part.Call; c != nil {
					w.function(c.ID, c.Name, func() { w.Key("arguments").Str(c.Args) })
				}
			}
		})
	})
}

// results writes one tool message for each result. Those hold text only, so
// their media follow in one user message.
func (w *encoder) results(parts []turn.Part) {
	for _, part := range parts {
		w.Object(func() {
			w.Key("role").Str("tool")
			w.Key("tool_call_id").Str(part.Result.CallID)
			w.Key("content").Text(part.Result.TextOnly())
		})
	}
	if media := turn.ResultMedia(parts); len(media) > 0 {
		w.message("user", media)
	}
}
