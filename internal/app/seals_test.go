package app_test

import (
	"strings"
	"testing"

	"opencodex/internal/fake"
)

func TestOnlyARefusedSignatureIsAnsweredWithOneUnsignedRequest(t *testing.T) {
	const problem = `{"type":"error","error":{"type":"invalid_request_error","code":400,"message":"Invalid signature"}}`
	refusal, ok := fake.Reply{Status: 400, Body: problem}, fake.Reply{Text: "ok"}
	for _, w := range []pairWire{responsesWire, anthropicWire, geminiWire} {
		for name, c := range map[string]struct {
			replies []fake.Reply
			status  int
		}{
			"as a status":     {[]fake.Reply{refusal, ok}, 200},
			"in the stream":   {[]fake.Reply{{Raw: events(problem)}, ok}, 200},
			"twice":           {[]fake.Reply{refusal, refusal}, 400},
			"another refusal": {[]fake.Reply{{Status: 400, Body: `{"error":{"message":"no"}}`}}, 400},
			"a bad key":       {[]fake.Reply{{Status: 401, Body: `{"error":{"message":"bad signature"}}`}}, 401},
		} {
			t.Run(w.adapter+" "+name, func(t *testing.T) {
				p, up, model := w.start(t, fake.Reply{Reasoning: "plan", Calls: []fake.Call{{ID: "a", Name: "f", Args: "{}"}}})
				history := []step{userSaid("hi")}
				history = append(history, codexClient.reply(t, codexClient.ask(p, model, []string{"f"}, history...))...)
				up.Script(c.replies...)
				a := codexClient.ask(p, model, []string{"f"}, append(history, toolReturned("a", "1"))...)
				sent := up.Requests()[1:]
				if a.status != c.status || len(sent) != len(c.replies) {
					t.Fatalf("%d after %d requests: %s", a.status, len(sent), a.body)
				}
				for i, r := range sent {
					if signed := len(r.Signatures()) > 0; signed != (i == 0) {
						t.Errorf("request %d: signed = %v", i, signed)
					}
				}
			})
		}
	}
}

func TestAGatewaysFillerEndsNoStream(t *testing.T) {
	for w, answer := range map[*pairWire]string{
		&chatWire:      events(chatDelta(`{"content":"ok"}`), chatFinish("stop")),
		&responsesWire: events(`{"type":"response.completed","response":{"output":[{"type":"message","role":"assistant","content":"ok"}]}}`),
		&anthropicWire: events(anthropicOpening) + anthropicBlock(0, `{"type":"text","text":"ok"}`) + anthropicEnding("end_turn"),
		&geminiWire:    events(`{"candidates":[{"content":{"parts":[{"text":"ok"}]},"finishReason":"STOP"}]}`),
	} {
		p, _, model := w.start(t, fake.Reply{Raw: events("keep-alive", `{"error":""}`) + answer})
		if a := codexClient.ask(p, model, nil, userSaid("hi")); !strings.Contains(a.body, `"ok"`) {
			t.Errorf("%s: %d %s", w.adapter, a.status, a.body)
		}
	}
}
