package cursor

import (
	"opencodex/adapters/cursor/agentpb"
	"opencodex/debugring"
)

// describe names a message's cases. It holds no path, command or content.
func describe(msg *agentpb.AgentServerMessage) []debugring.Field {
	fields := []debugring.Field{debugring.Str("case", agentpb.Case(msg))}
	switch m := msg.GetKind().(type) {
	case *agentpb.AgentServerMessage_ExecServerMessage:
		return append(fields, debugring.Str("exec", agentpb.Case(m.ExecServerMessage)))
	case *agentpb.AgentServerMessage_KvServerMessage:
		return append(fields, debugring.Str("kv", agentpb.Case(m.KvServerMessage)))
	case *agentpb.AgentServerMessage_InteractionQuery:
		return append(fields, debugring.Str("query", agentpb.Case(m.InteractionQuery)), debugring.Int("id", int(m.InteractionQuery.GetId())))
	case *agentpb.AgentServerMessage_ConversationCheckpointUpdate:
		return append(fields, debugring.Int("usedTokens", int(m.ConversationCheckpointUpdate.GetTokenDetails().GetUsedTokens())))
	case *agentpb.AgentServerMessage_InteractionUpdate:
		fields = append(fields, debugring.Str("update", agentpb.Case(m.InteractionUpdate)))
		if call := callUpdateOf(m.InteractionUpdate); call != nil {
			toolCase := "none"
			if call.GetToolCall() != nil {
				toolCase = agentpb.Case(call.GetToolCall())
			}
			return append(fields, debugring.Str("toolCase", toolCase), debugring.Str("callId", call.GetCallId()))
		}
	}
	return fields
}

type callUpdate interface {
	GetCallId() string
	GetToolCall() *agentpb.ToolCall
}

// callUpdateOf returns the update if it is about a call, else nil.
func callUpdateOf(u *agentpb.InteractionUpdate) callUpdate {
	switch m := u.GetKind().(type) {
	case *agentpb.InteractionUpdate_ToolCallStarted:
		return m.ToolCallStarted
	case *agentpb.InteractionUpdate_PartialToolCall:
		return m.PartialToolCall
	case *agentpb.InteractionUpdate_ToolCallCompleted:
		return m.ToolCallCompleted
	}
	return nil
}
