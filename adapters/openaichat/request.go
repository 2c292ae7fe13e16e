package openaichat

import (
	"cmp"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// encoder writes one request body.
type encoder struct {
	jsonx.Writer
	*Adapter
}

func (a *Adapter) encode(p *turn.Prepared) []byte {
	w := &encoder{Adapter: a}
	size := p.Size()
	w.Buf = make([]byte, 0, size+size/16+1024)
	w.Object(func() {
		w.Key("model").Str(p.Model)
		w.Key("stream").Bool(true)
		w.Key("stream_options").Literal(`{"include_usage":true}`)
		w.settings(p)
		w.tools(p)
		w.Key("messages").Array(func() { w.messages(p) })
	})
	return w.Buf
}

func (w *encoder) settings(p *turn.Prepared) {
	if p.MaxOutputTokens > 0 {
		w.Key("max_tokens").Int(p.MaxOutputTokens)
	}
	w.OptionalFloat("temperature", p.Temperature)
	w.OptionalFloat("top_p", p.TopP)
	if w.SendCacheKey {
		w.OptionalStr("prompt_cache_key", p.CacheKey)
	}
	if p.Effort != "" {
		w.thinking(p)
	}
	if p.Format != nil {
		w.Key("response_format").Object(func() { w.format(p.Format) })
	}
}

func (w *encoder) thinking(p *turn.Prepared) {
	off := p.Effort == turn.EffortNone || p.Effort == "disabled"
	switch w.Thinking {
	case EffortField:
		w.Key("reasoning_effort").Str(string(p.Effort))
	case GatewayObject:
		w.Key("reasoning").Object(func() {
			if w.Key("enabled").Bool(!off); !off {
				w.Key("effort").Str(string(p.Effort))
			}
		})
	case ThinkingToggle:
		if off {
			w.Key("thinking").Literal(`{"type":"disabled"}`)
		} else {
			w.Key("thinking").Literal(`{"type":"enabled"}`)
		}
	case ThinkingBudget:
		percentByRank := [...]int{0, 20, 20, 50, 75, 90, 100}
		if rank := p.Effort.Rank(); rank >= 0 {
			w.Key("thinking_budget").Int(cmp.Or(p.MaxOutputTokens, 32768) * percentByRank[rank] / 100)
		}
	}
}

func (w *encoder) format(f *turn.Format) {
	if f.Schema == nil {
		w.Key("type").Str("json_object")
		return
	}
	w.Key("type").Str("json_schema")
	w.Key("json_schema").Object(func() {
		w.Key("name").Str(cmp.Or(f.Name, "output"))
		w.Key("strict").Bool(f.Strict)
		w.Key("schema").Raw(f.Schema)
	})
}

// function writes the wrapping that tools, calls and the tool choice share.
func (w *encoder) function(id, name string, fill func()) {
	w.Object(func() {
		w.OptionalStr("id", id)
		w.Key("type").Str("function")
		w.Key("function").Object(func() {
			w.Key("name").Str(name)
			fill()
		})
	})
}

func (w *encoder) tools(p *turn.Prepared) {
	if len(p.Tools) == 0 {
		return
	}
	w.Key("tools").Array(func() {
		for i := range p.Tools {
			t := &p.Tools[i]
			w.function("", t.Name, func() {
				if !t.Description.IsZero() {
					w.Key("description").Text(t.Description)
				}
				if w.Key("parameters").Raw(t.Schema); t.Strict {
					w.Key("strict").Bool(true)
				}
			})
		}
	})
	if p.ToolChoice.Mode == turn.ChooseNamed {
		w.Key("tool_choice")
		w.function("", p.ToolChoice.Tool.Name, func() {})
	} else {
		w.OptionalStr("tool_choice", string(p.ToolChoice.Mode))
	}
	if p.ParallelCalls != nil {
		w.Key("parallel_tool_calls").Bool(*p.ParallelCalls)
	}
}
