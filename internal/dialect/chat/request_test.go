package chat

import (
	"encoding/json"
	"testing"

	"opencodex/internal/turn"
)

func FuzzDecode(f *testing.F) {
	f.Add(`{"model":"m","stop":"x","tools":[{"type":"function","function":{"name":"f"}},{"type":"x"}],"tool_choice":"auto","messages":[
		{"role":"user","content":[{"type":"file","file":{"file_data":"AA=="}},{"type":"x"}]},
		{"role":"assistant","name":"n","reasoning_details":[{"signature":"ocxe1:a:b"}],"tool_calls":[{"id":"a","function":{"name":"f","arguments":{}}}]},
		{"role":"tool","tool_call_id":"a","content":"1"}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		req, err := Decode([]byte(body))
		if err != nil {
			if turn.AsError(err).Kind != turn.Invalid {
				t.Fatalf("not an invalid request: %v", err)
			}
			return
		}
		for _, m := range turn.Prepare(&req.Request, turn.Rules{Dialect: turn.Chat, MaxCallID: 40}).Messages {
			for _, part := range append(m.Parts, turn.Part{Raw: m.Raw}) {
				if part.Raw != nil && !json.Valid(part.Raw) {
					t.Fatalf("kept %s", part.Raw)
				}
			}
		}
	})
}
