package agentpb

func control(kind isExecClientControlMessage_Kind) *AgentClientMessage {
	return &AgentClientMessage{Kind: &AgentClientMessage_ExecClientControlMessage{ExecClientControlMessage: &ExecClientControlMessage{Kind: kind}}}
}

// StreamClose says that an exec has no more replies.
func StreamClose(id uint32) *AgentClientMessage {
	return control(&ExecClientControlMessage_StreamClose{StreamClose: &ExecClientStreamClose{Id: id}})
}

// Throw turns an exec down without a result. StreamClose must follow.
func Throw(id uint32, reason string) *AgentClientMessage {
	return control(&ExecClientControlMessage_Throw{Throw: &ExecClientThrow{Id: id, Error: reason}})
}

// ExecHeartbeat says that an exec is still at work.
func ExecHeartbeat(id uint32) *AgentClientMessage {
	return control(&ExecClientControlMessage_Heartbeat{Heartbeat: &ExecClientHeartbeat{Id: id}})
}
