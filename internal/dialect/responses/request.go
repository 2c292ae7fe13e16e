// Package responses speaks OpenAI's Responses API to clients: Codex, the SDKs and curl.
//
// Clients change fast, so unknown fields are ignored and unknown items, parts
// and tools become opaque; none of them fails a request.
package responses

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// A Request is a decoded body.
type Request struct {
	turn.Request
	Stream bool
}

type wireRequest struct {
	Model              string         `json:"model"`
	Stream             bool           `json:"stream"`
	Instructions       jsonx.Text     `json:"instructions"`
	Input              input          `json:"input"`
	PreviousResponseID string         `json:"previous_response_id"`
	Tools              tools          `json:"tools"`
	ToolChoice         toolChoice     `json:"tool_choice"`
	ParallelToolCalls  *bool          `json:"parallel_tool_calls"`
	MaxOutputTokens    int            `json:"max_output_tokens"`
	Temperature        *float64       `json:"temperature"`
	TopP               *float64       `json:"top_p"`
	PromptCacheKey     string         `json:"prompt_cache_key"`
	ServiceTier        string         `json:"service_tier"`
	ClientMetadata     jsontext.Value `json:"client_metadata"`
	Reasoning          struct {
		Effort turn.Effort `json:"effort"`
	} `json:"reasoning"`
	Text struct {
		Format struct {
			Type   string         `json:"type"`
			Name   string         `json:"name"`
			Schema jsontext.Value `json:"schema"`
			Strict bool           `json:"strict"`
		} `json:"format"`
	} `json:"text"`
}

// Decode reads a request body. Its errors are *turn.Error.
func Decode(body []byte) (*Request, error) {
	var wire wireRequest
	if err := jsonx.Decode(body, &wire); err != nil {
		return nil, turn.Errorf(turn.Invalid, "request body: %s", jsonx.Explain(err))
	}
	switch {
	case wire.Model == "":
		return nil, turn.Errorf(turn.Invalid, `request body: "model" is missing; write it as provider/model`)
	case wire.PreviousResponseID != "":
		return nil, turn.Errorf(turn.Invalid, "previous_response_id is not kept here; send the whole input")
	case len(wire.Input.messages) == 0 && wire.Instructions.IsZero():
		return nil, turn.Errorf(turn.Invalid, `request body: "input" is missing or empty`)
	}

	req := &Request{Stream: wire.Stream, Request: turn.Request{
		Dialect:         turn.Responses,
		Model:           wire.Model,
		Messages:        wire.Input.messages,
		Tools:           wire.ToolChoice.allowed(append(wire.Tools, wire.Input.tools...)),
		ToolChoice:      wire.ToolChoice.ToolChoice,
		ParallelCalls:   wire.ParallelToolCalls,
		Effort:          wire.Reasoning.Effort,
		MaxOutputTokens: wire.MaxOutputTokens,
		Temperature:     wire.Temperature,
		TopP:            wire.TopP,
		CacheKey:        wire.PromptCacheKey,
		Priority:        wire.ServiceTier == "priority",
		Compact:         wire.Input.compact,
	}}
	req.Annotate(func(name string) string { return gjson.GetBytes(wire.ClientMetadata, name).Str })
	if !wire.Instructions.IsZero() {
		instructions := turn.Message{Role: turn.System, Parts: []turn.Part{{Text: wire.Instructions}}}
		req.Messages = append([]turn.Message{instructions}, req.Messages...)
	}
	switch f := wire.Text.Format; {
	case f.Type == "json_schema" && f.Schema.Kind() == '{':
		req.Format = &turn.Format{Name: f.Name, Schema: f.Schema, Strict: f.Strict}
	case f.Type == "json_schema":
		return nil, turn.Errorf(turn.Invalid, `request body: text.format needs a "schema" object`)
	case f.Type == "json_object":
		req.Format = &turn.Format{}
	}
	return req, nil
}

// input is the history, read item by item.
type input struct {
	messages []turn.Message
	tools    []turn.Tool // from additional_tools items
	compact  bool
}

func (in *input) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return jsonx.Each(dec, func() error { return in.item(dec) })
	}
	var text jsonx.Text
	err := json.UnmarshalDecode(dec, &text)
	if !text.IsZero() {
		in.add(turn.User, turn.Part{Text: text})
	}
	return err
}

func (in *input) add(role turn.Role, parts ...turn.Part) {
	in.messages = append(in.messages, turn.Message{Role: role, Parts: parts})
}
