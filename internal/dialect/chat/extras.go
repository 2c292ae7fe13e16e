package chat

import (
	"github.com/tidwall/gjson"

	"opencodex/internal/jsonx"
)

// The fields that are written from the neutral form, at each level of a chunk.
var (
	chunkFields   = []string{"id", "object", "created", "model", "choices", "usage", "obfuscation", "error"}
	choiceFields  = []string{"index", "delta", "message", "finish_reason", "usage", "error"}
	messageFields = []string{"role", "content", "refusal", "reasoning_content", "reasoning", "reasoning_details", "tool_calls", "function_call"}
	deltaPaths    = []string{"choices.0.delta.content", "choices.0.delta.reasoning_content", "choices.0.delta.reasoning"}
)

// extras are the other members of a provider's own chunk. Only they are copied,
// so a client gets the standard form of the rest, however the provider bends it.
type extras struct{ chunk, choice, message string }

// others returns the members of an object, except those named.
func others(object []byte, except ...string) string {
	var w jsonx.Writer
	w.Others(object, except...)
	return string(w.Buf)
}

func extrasOf(chunk []byte) (_ extras, usage string) {
	doc := gjson.ParseBytes(chunk)
	choice := doc.Get("choices.0")
	message := choice.Get("delta")
	if !message.IsObject() {
		message = choice.Get("message")
	}
	if u := doc.Get("usage"); u.IsObject() {
		usage = u.Raw
	}
	return extras{others(chunk, chunkFields...), others([]byte(choice.Raw), choiceFields...), others([]byte(message.Raw), messageFields...)}, usage
}

func writeMembers(w *jsonx.Writer, members string) {
	if members != "" {
		w.Literal(members)
	}
}

// merged is the sum of the values that one place had in the chunks of a stream.
type merged struct {
	raw      string // the last value, unless it is put together from the fields below
	elements jsonx.Writer
	keys     []string
	members  map[string]*merged
}

// add takes in an object's members. Down to depth levels, objects merge and arrays grow; else the last value wins.
func (m *merged) add(object string, depth int) {
	if m.members == nil {
		m.members = map[string]*merged{}
	}
	for key, value := range gjson.Parse(object).ForEach {
		name := key.Raw[1 : len(key.Raw)-1]
		member := m.members[name]
		if member == nil {
			member = &merged{raw: value.Raw}
			m.keys, m.members[name] = append(m.keys, name), member
		}
		switch {
		case depth > 0 && value.IsObject():
			member.add(value.Raw, depth-1)
		case depth > 0 && value.IsArray():
			for _, element := range value.Array() {
				member.elements.Literal(element.Raw)
			}
		case value.Type != gjson.Null:
			member.raw = value.Raw
		}
	}
}

func (m *merged) write(w *jsonx.Writer) {
	for _, key := range m.keys {
		switch member := m.members[key]; {
		case member.members != nil:
			w.Key(key).Object(func() { member.write(w) })
		case member.elements.Buf != nil:
			w.Key(key).Array(func() { w.Raw(member.elements.Buf) })
		default:
			w.Key(key).Literal(member.raw)
		}
	}
}
