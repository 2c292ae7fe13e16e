package fakecursor

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/internal/fake"
)

// Provider is the providerIdentifier of the client's tools.
const Provider = "opencodex-responses"

// The client messages that carry answers.
const (
	execChannel  = "execClientMessage"
	kvChannel    = "kvClientMessage"
	queryChannel = "interactionResponse"
)

func serverMessage(kind string, body Object) *agentpb.AgentServerMessage {
	return build(&agentpb.AgentServerMessage{}, Object{kind: body})
}

// Update sends an interactionUpdate, such as "textDelta".
func (r *Run) Update(kind string, fields Object) {
	r.send(serverMessage("interactionUpdate", Object{kind: present(fields)}))
}

func present(fields Object) Object {
	if fields == nil {
		return Object{}
	}
	return fields
}

// Say sends each piece as a delta of the answer.
func (r *Run) Say(pieces ...string) {
	for _, text := range pieces {
		r.Update("textDelta", Object{"text": text})
	}
}

// Think sends reasoning.
func (r *Run) Think(text string) { r.Update("thinkingDelta", Object{"text": text}) }

// Tokens counts output tokens.
func (r *Run) Tokens(n int) { r.Update("tokenDelta", Object{"tokens": n}) }

// Checkpoint reports the size of the whole context.
func (r *Run) Checkpoint(usedTokens int) {
	r.send(serverMessage("conversationCheckpointUpdate", Object{"tokenDetails": Object{"usedTokens": usedTokens}}))
}

// End says any last words, waits for every answer that is due and ends the turn.
func (r *Run) End(pieces ...string) {
	r.Say(pieces...)
	r.requireAnswers()
	r.Update("turnEnded", nil)
}

// Fail ends the script with an error. A detail goes where Cursor puts its useful text.
func (r *Run) Fail(code connect.Code, message, detail string) {
	err := connect.NewError(code, errors.New(message))
	if detail != "" {
		details := build(&agentpb.ErrorDetails{}, Object{"details": Object{"detail": detail}})
		err.AddDetail(must(connect.NewErrorDetail(&anypb.Any{
			TypeUrl: "type.googleapis.com/aiserver.v1.ErrorDetails", Value: must(proto.Marshal(details)),
		})))
	}
	r.stop(err)
}

// KV asks a kvServerMessage, such as "getBlobArgs", and waits for the answer.
func (r *Run) KV(kind string, args Object) Answer { return r.KVWithID(r.nextID(), kind, args) }

// KVWithID is KV with a chosen id.
func (r *Run) KVWithID(id int, kind string, args Object) Answer {
	return r.ask(kvChannel, &Question{ID: id, about: kind}, numbered("kvServerMessage", Object{"id": id}, kind, args)).Await()
}

// Query asks an interactionQuery and waits for the answer.
func (r *Run) Query(kind string, args Object) Answer {
	id := r.nextID()
	return r.ask(queryChannel, &Question{ID: id, about: kind}, numbered("interactionQuery", Object{"id": id}, kind, args)).Await()
}

// Exec asks an execServerMessage, such as "readArgs", and waits for the answer.
func (r *Run) Exec(kind string, args Object) Answer { return r.StartExec(kind, args).Await() }

// StartExec is Exec without the wait.
func (r *Run) StartExec(kind string, args Object) *Question {
	streamed := kind == "shellStreamArgs" || kind == "mcpStateExecArgs" || kind == "" || unknownField(kind) != 0
	return r.exec(&Question{streamed: streamed}, kind, args)
}

func (r *Run) exec(q *Question, kind string, args Object) *Question {
	q.ID, q.about = r.nextID(), "exec "+kind
	q.execID = fmt.Sprint("exec-", q.ID)
	return r.ask(execChannel, q, numbered("execServerMessage", Object{"id": q.ID, "execId": q.execID}, kind, args))
}

// Abort cancels an exec. The client need not answer it any more.
func (q *Question) Abort() {
	q.aborted = true
	q.run.send(serverMessage("execServerControlMessage", Object{"abort": Object{"id": q.ID}}))
}

// Unknown names a case by a field number that the client's schema lacks. It is
// a kind for KV, Query and Exec, as is "", which sends no case at all.
func Unknown(field int) string { return fmt.Sprintf("field %d", field) }

func unknownField(kind string) (field protowire.Number) {
	_, _ = fmt.Sscanf(kind, "field %d", &field) // any other kind leaves 0
	return field
}

func numbered(channel string, head Object, kind string, args Object) *agentpb.AgentServerMessage {
	field := unknownField(kind)
	if field == 0 && kind != "" {
		head[kind] = present(args)
	}
	message := serverMessage(channel, head)
	if field != 0 {
		outer := message.ProtoReflect()
		inner := outer.Mutable(outer.Descriptor().Fields().ByJSONName(channel)).Message()
		inner.SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), nil))
	}
	return message
}

// McpArgs is a call as the wire has it. The name is sent as it is.
func McpArgs(c fake.Call) Object {
	return Object{"name": c.Name, "toolName": c.Name, "toolCallId": c.ID, "providerIdentifier": Provider, "args": Args(c.Args)}
}

// CallUpdate sends an update about a call, such as "toolCallStarted", with any more fields.
func (r *Run) CallUpdate(kind string, c fake.Call, more Object) {
	fields := Object{"callId": c.ID, "toolCall": Object{"mcpToolCall": Object{"args": McpArgs(c)}}}
	maps.Copy(fields, more)
	r.Update(kind, fields)
}

// Invoke sends the mcpArgs of a call that the client must pass on and not answer.
func (r *Run) Invoke(mcpArgs Object) { r.exec(&Question{call: true}, "mcpArgs", mcpArgs) }

// Call calls client tools as Cursor does, on both channels, and ends the script
// when the client hangs up. A name may be the client's own or the wire's.
func (r *Run) Call(calls ...fake.Call) {
	r.requireTools("mcpStateExecResult", r.Exec("mcpStateExecArgs", nil).Get("mcpStateExecResult.success.servers.0.tools"))
	calls = slices.Clone(calls)
	for i, c := range calls {
		at := slices.IndexFunc(r.Tools, func(t fake.Tool) bool { return t.Name == c.Name || t.Name == "ocx_client_"+c.Name })
		r.require(at >= 0, "the script calls %s, which is not on offer", c.Name)
		calls[i].Name = r.Tools[at].Name
		announced := fake.Call{ID: c.ID, Name: calls[i].Name}
		r.CallUpdate("toolCallStarted", announced, nil)
		for _, text := range []string{prefix(c.Args), c.Args} {
			r.CallUpdate("partialToolCall", announced, Object{"argsTextDelta": text})
		}
	}
	for _, c := range calls {
		r.Invoke(McpArgs(c))
	}
	r.AwaitHangUp()
}

// prefix returns about half of text, in whole characters.
func prefix(text string) string {
	runes := []rune(text)
	return string(runes[:len(runes)/2])
}
