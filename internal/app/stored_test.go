package app_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Each transport sends a request's members and returns the id of the response.
var storedTransports = map[string]func(*running) func(members string) string{
	"http": func(p *running) func(string) string {
		return func(members string) string {
			return gjson.Get(p.post("/v1/responses", "{"+members+"}").body, "id").Raw
		}
	},
	"websocket": func(p *running) func(string) string {
		s, _ := p.dialSocket(nil)
		return func(members string) string { return gjson.Get(s.create(members).until(), "response.id").Raw }
	},
}

func TestGoingOnFromAStoredResponseLeavesThePrefixUnchanged(t *testing.T) {
	long := strings.Repeat("x", 300) // long values take another way than short ones
	tools := `"tools":[{"type":"function","name":"read","parameters":{` + "\n" + `"type":"object","properties":{},"description":"` + long + `"}}]`
	for name, input := range map[string]string{
		"a string": `"q"`,
		"pretty": strings.ReplaceAll(`[
			{"role": "user", "content": [
				{"type": "input_text", "text": "`+long+`"}
			]},
			{"type": "function_call", "call_id": "a", "name": "read", "arguments": {
				"path": "a"
			}},
			{"type": "function_call_output", "call_id": "a", "output": "r"}
		]`, "\n", "\r\n"),
	} {
		for transport, connect := range storedTransports {
			for _, w := range pairWires {
				t.Run(name+" "+transport+" "+w.adapter, func(t *testing.T) {
					up := w.serve(t, okReply, okReply, okReply)
					send := connect(start(t, `{"websockets":true,"providers":{"p":`+provider(w.adapter, up.URL, `"apiKey":"made-up"`)+`}}`))
					before, previous := "", ""
					for round, input := range []string{input, `"next"`, "[ \n ]"} {
						id := send(`"model":"p/` + w.model + `",` + tools + `,` + previous + `"input":` + input)
						body := cacheMark.ReplaceAllString(string(lastRequest(up).Body), "")
						now := strings.TrimSuffix(gjson.Get(body, "[tools,"+w.history+"]").Raw, "]]")
						if id == "" || len(now) <= len(before) || !strings.HasPrefix(now, before) {
							t.Fatalf("request %d, with the response %s, is\n%s\nafter\n%s", round, id, now, before)
						}
						before, previous = now, `"previous_response_id":`+id+`,`
					}
				})
			}
		}
	}
}
