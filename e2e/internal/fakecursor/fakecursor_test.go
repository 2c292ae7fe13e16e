package fakecursor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/internal/fake"
)

// A client makes one correct Run, until a test spoils a field.
type client struct {
	header http.Header
	model  string
	roots  []string
	step   Object
	tools  []Object

	skipRequest, wrongBlobs, ignoreReads, answerCalls bool
}

const (
	testUUID         = "00000000-0000-4000-8000-000000000000"
	testConversation = "cursor_00000000000000000000000000000000"
)

func textRoot(role, text string) string {
	return fmt.Sprintf(`{"role":%q,"content":[{"type":"text","text":%q}]}`, role, text)
}

func tool(name, description string) Object {
	schema := must(proto.Marshal(structpb.NewStructValue(&structpb.Struct{})))
	return Object{"name": name, "toolName": name, "description": description, "providerIdentifier": Provider, "inputSchema": schema}
}

func newClient() *client {
	return &client{
		header: http.Header{
			"Authorization": {"Bearer " + Token}, "Te": {"trailers"}, "X-Cursor-Client-Type": {"cli"}, "X-Ghost-Mode": {"true"},
			"X-Cursor-Client-Version": {"cli-1"}, "X-Request-Id": {testUUID}, "X-Session-Id": {testConversation},
		},
		model: "kimi-k3-low",
		roots: []string{`{"role":"system","content":"Be brief."}`, textRoot("user", "First."), textRoot("assistant", "Reply.")},
		step:  Object{"assistantMessage": Object{"text": "Reply."}},
		tools: []Object{tool("look", "")},
	}
}

// run plays the client's side until the stream ends or a tool is called.
func (c *client) run(t *testing.T, url string) {
	blobs := map[string][]byte{}
	store := func(data []byte) []byte {
		blobs[string(blobID(data))] = data
		return blobID(data)
	}
	storeMessage := func(m proto.Message, fields Object) []byte { return store(must(proto.Marshal(build(m, fields)))) }
	var roots [][]byte
	for _, root := range c.roots {
		roots = append(roots, store([]byte(root)))
	}
	turn := storeMessage(&agentpb.ConversationTurnStructure{}, Object{"agentConversationTurn": Object{
		"userMessage": storeMessage(&agentpb.UserMessage{}, Object{"text": "First."}),
		"steps":       [][]byte{storeMessage(&agentpb.ConversationStep{}, c.step)},
	}})

	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	conn := connect.NewClient[agentpb.AgentClientMessage, agentpb.AgentServerMessage](&http.Client{Transport: transport}, url+runPath).CallBidiStream(t.Context())
	defer func() { _, _ = conn.CloseRequest(), conn.CloseResponse() }()
	for name := range c.header {
		conn.RequestHeader().Set(name, c.header.Get(name))
	}
	send := func(kind string, body Object) {
		_ = conn.Send(build(&agentpb.AgentClientMessage{}, Object{kind: body})) // Receive reports a refusal
	}
	if c.skipRequest {
		send("clientHeartbeat", Object{})
	}
	send("runRequest", Object{
		"conversationId": testConversation, "modelDetails": Object{"modelId": c.model}, "mcpTools": Object{"mcpTools": c.tools},
		"conversationState": Object{"rootPromptMessagesJson": roots, "turns": [][]byte{turn}},
		"action":            json.RawMessage(`{"userMessageAction":{"userMessage":{"text":"Second.","messageId":"` + testUUID + `","selectedContext":{},"mode":1}}}`),
	})
	for m, err := conn.Receive(); err == nil; m, err = conn.Receive() {
		kv, exec := m.GetKvServerMessage(), m.GetExecServerMessage()
		answer := func(kind string, result Object) {
			send(execChannel, Object{"id": exec.GetId(), "execId": exec.GetExecId(), kind: result})
		}
		switch {
		case kv != nil && c.wrongBlobs:
			send(kvChannel, Object{"id": kv.GetId(), "getBlobResult": Object{"blobData": []byte("{}")}})
		case kv != nil:
			send(kvChannel, Object{"id": kv.GetId(), "getBlobResult": Object{"blobData": blobs[string(kv.GetGetBlobArgs().GetBlobId())]}})
		case exec.GetRequestContextArgs() != nil:
			answer("requestContextResult", Object{"success": Object{"requestContext": Object{"tools": c.tools}}})
		case exec.GetReadArgs() != nil && !c.ignoreReads:
			answer("readResult", Object{"fileNotFound": Object{}})
		case exec.GetMcpArgs() != nil && c.answerCalls:
			answer("mcpResult", Object{"success": Object{}})
			_ = conn.CloseRequest() // the server hangs up in turn
		case exec != nil:
			return
		}
	}
}

func TestServerReportsEachFault(t *testing.T) {
	for want, spoil := range map[string]func(*client){
		"":                         func(*client) {},
		"X-Ghost-Mode":             func(c *client) { c.header.Del("X-Ghost-Mode") },
		"not a runRequest":         func(c *client) { c.skipRequest = true },
		"SHA-256":                  func(c *client) { c.wrongBlobs = true },
		"not a list of parts":      func(c *client) { c.roots[1] = `{"role":"user","content":"First."}` },
		"starts with an assistant": func(c *client) { c.roots = slices.Delete(c.roots, 1, 2) },
		"tool or thinking step":    func(c *client) { c.step = Object{"thinkingMessage": Object{}} },
		"193 roots":                func(c *client) { c.roots = append(c.roots, slices.Repeat(c.roots[1:], 95)...) },
		"too much history: 3":      func(c *client) { c.roots[1] = textRoot("user", strings.Repeat("x", MaxRootBytes)) },
		"too many tools: 331":      func(c *client) { c.tools = slices.Repeat(c.tools, MaxTools+1) },
		"too many tools: 1":        func(c *client) { c.tools[0] = tool("look", strings.Repeat("x", MaxToolBytes)) },
		"needs an effort tier":     func(c *client) { c.model = "kimi-k3" },
		"take for its result":      func(c *client) { c.answerCalls = true },
		"readArgs is unanswered":   func(c *client) { c.ignoreReads = true },
	} {
		t.Run(want, func(t *testing.T) {
			var (
				mu     sync.Mutex
				faults error
			)
			s := Start(func(fault error) {
				mu.Lock()
				defer mu.Unlock()
				faults = errors.Join(faults, fault)
			}).Script(func(r *Run) {
				r.Exec("readArgs", nil)
				r.Invoke(McpArgs(fake.Call{ID: "call_1", Name: "look"}))
				r.AwaitHangUp()
			})
			c := newClient()
			spoil(c)
			c.run(t, s.URL)
			s.Close()
			if (faults == nil) != (want == "") || !strings.Contains(fmt.Sprint(faults), want) {
				t.Errorf("faults = %v, want %q", faults, want)
			}
			if want == "" && s.Requests()[0].Text("user") != "First.\nSecond." {
				t.Errorf("messages = %+v", s.Requests()[0].Messages)
			}
		})
	}
}
