package upstream

import (
	"cmp"
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// ListModels fetches a model list in OpenAI's form, with the window under any of its usual names.
func (e *Endpoint) ListModels(ctx context.Context, address string, header http.Header) ([]turn.ModelInfo, error) {
	body, err := e.Get(ctx, address, header)
	if err != nil {
		return nil, err
	}
	var valid jsontext.Value
	_ = jsonx.Decode(body, &valid) // leaves no list, which is reported below
	list := gjson.ParseBytes(valid)
	if !list.IsArray() {
		list = list.Get("data")
	}
	if !list.IsArray() {
		return nil, turn.Errorf(turn.Upstream, "the provider's answer is not a model list; check its baseUrl")
	}
	var models []turn.ModelInfo
	for _, m := range list.Array() {
		window := cmp.Or(m.Get("context_length").Int(), m.Get("context_window").Int(), m.Get("max_model_len").Int(), m.Get("max_context_length").Int(), m.Get("max_input_tokens").Int())
		if id := m.Get("id").Str; id != "" {
			models = append(models, turn.ModelInfo{ID: id, ContextWindow: int(min(max(window, 0), 1<<30))})
		}
	}
	return models, nil
}
