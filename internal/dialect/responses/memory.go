package responses

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// A Memory is a conversation up to the end of one response, as raw items. It is read-only.
type Memory struct {
	ID string // of the response

	thread string
	items  string            // input and output, with commas between
	output map[string]string // by item id; parts of items
}

// Size is the bytes that the memory holds.
func (m *Memory) Size() int { return len(m.items) + len(m.thread) }

// IDs lists the response's id and those of its output items.
func (m *Memory) IDs() []string {
	ids := []string{m.ID}
	for id := range m.output {
		ids = append(ids, id)
	}
	return ids
}

// keep hands the finished conversation to whoever asked for it.
func (e *Encoder) keep() {
	if e.req.Keep == nil {
		return
	}
	var w jsonx.Writer
	if !e.req.Compact { // a compaction replaces its input
		for _, item := range inputItems(e.req.input) {
			w.Literal(item.Raw)
		}
	}
	ends := make([]int, len(e.done))
	for i, item := range e.done {
		w.Raw(item)
		ends[i] = len(w.Buf)
	}
	m := &Memory{ID: e.id, thread: e.req.Thread, items: string(w.Buf), output: map[string]string{}}
	for i, end := range ends {
		item := m.items[end-len(e.done[i]) : end]
		if id := gjson.Get(item, "id").Str; id != "" {
			m.output[id] = item
		}
	}
	e.req.Keep(m)
}

// inputItems lists a valid input, which may be a string, as items.
func inputItems(input jsontext.Value) []gjson.Result {
	v := gjson.ParseBytes(input)
	if v.Raw == `""` {
		return nil
	}
	if v.Type == gjson.String {
		return []gjson.Result{gjson.Parse(`{"type":"message","role":"user","content":` + v.Raw + `}`)}
	}
	return v.Array()
}

func (r Reader) recall(id string) *Memory {
	if r.Recall == nil {
		return nil
	}
	return r.Recall(id)
}

// rebuild writes the body that a client would have sent over HTTP if it had referred to nothing.
func (r Reader) rebuild(wire *wireRequest, source jsontext.Value) (body []byte, thread string, err error) {
	var items []string
	if id := wire.PreviousResponseID; id != "" {
		m := r.recall(id)
		if m == nil || m.ID != id {
			return nil, "", notKept("previous_response_not_found", "response", id)
		}
		if thread = m.thread; m.items != "" {
			items = append(items, m.items)
		}
	}
	for _, item := range inputItems(wire.Input.raw) {
		if itemType(func(key string) string { return item.Get(key).Str }) != reference {
			items = append(items, item.Raw)
			continue
		}
		id := item.Get("id").Str
		m := r.recall(id)
		if m == nil || m.output[id] == "" {
			return nil, "", notKept("item_not_found", "item", id)
		}
		items = append(items, m.output[id])
	}
	size := len(source) - len(wire.Input.raw)
	for _, item := range items {
		size += len(item) + 1
	}
	if int64(size) > r.Limit {
		return nil, "", turn.Errorf(turn.TooLarge, "with the earlier items that it refers to, the request is larger than %d bytes (maxInboundBodyBytes)", r.Limit)
	}
	w := jsonx.Writer{Buf: make([]byte, 0, size+32)}
	w.Object(func() {
		w.Others(source, "input", "previous_response_id", "type", "generate")
		w.Key("input").Array(func() {
			for _, item := range items {
				w.Literal(item)
			}
		})
	})
	return w.Buf, thread, nil
}

func notKept(code, what, id string) error {
	err := turn.Errorf(turn.Invalid, "%s %.100q is not stored here, or no longer; send the whole input", what, id)
	err.Code = code
	return err
}
