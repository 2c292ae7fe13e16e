package openaichat

import (
	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// A seal's payload is JSON: an array is a message's reasoning_details, as
// OpenRouter signs, and an object is the next call's extra_content, as Gemini does.

// details puts reasoning_details together from their fragments.
type details struct {
	done []detail
	text jsonx.TextBuilder // of the last one
	key  string            // under which that text stands
}

type detail map[string]jsontext.Value

// add takes in the details of one delta, and returns the reasoning in them.
func (ds *details) add(raw jsontext.Value) jsonx.Text {
	var (
		fragments []detail
		all       jsonx.TextBuilder
	)
	if raw.Kind() != '[' || jsonx.Decode(raw, &fragments) != nil {
		return jsonx.Text{}
	}
	for _, f := range fragments {
		key := map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}[string(f["type"])]
		if key == "" || key != ds.key || !ds.done[len(ds.done)-1].continuedBy(f) {
			ds.close()
			ds.done, ds.key = append(ds.done, detail{}), key
		}
		last := ds.done[len(ds.done)-1]
		for name, value := range f {
			if last[name] == nil || filled(value) {
				last[name] = value
			}
		}
		if text := (jsonx.Text{}); key != "" && f[key].Kind() == '"' && jsonx.Decode(f[key], &text) == nil {
			ds.text.Add(text)
			all.Add(text)
		}
	}
	return all.Text()
}

func (d detail) continuedBy(f detail) bool {
	return string(d["index"]) == string(f["index"]) && !filled(d["signature"])
}

func filled(v jsontext.Value) bool { return len(v) > 0 && string(v) != "null" && string(v) != `""` }

func (ds *details) close() {
	if text := ds.text.Text(); !text.IsZero() {
		ds.done[len(ds.done)-1][ds.key] = jsonx.Marshal(text)
	}
	ds.text.Reset()
}

// seal hands over the details so far, if there are any.
func (ds *details) seal(out []turn.Event, issuer turn.Issuer) []turn.Event {
	if len(ds.done) == 0 {
		return out
	}
	ds.close()
	payload := jsonx.Marshal(ds.done)
	*ds = details{}
	return append(out, turn.Event{Kind: turn.Sealed, Seal: issuer.Seal(string(payload))})
}

// unseal returns what this server may read of the seals in a model turn.
func (w *encoder) unseal(parts []turn.Part) (details, extraContent []jsontext.Value) {
	for _, part := range parts {
		payload, ok := w.seals.Open(part.Seal)
		if !ok || part.Kind != turn.ReasoningPart {
			continue
		}
		var list []jsontext.Value
		if object, isObject := jsonx.Object(payload); isObject {
			extraContent = append(extraContent, jsontext.Value(object))
		} else if jsonx.Decode([]byte(payload), &list) == nil {
			details = append(details, list...)
		}
	}
	return details, extraContent
}
