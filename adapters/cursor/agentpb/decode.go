package agentpb

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// DecodeServerMessage is proto.Unmarshal, with a short way for the deltas that make
// up nearly all of a stream: it needs no reflection, and allocates them in one piece.
func DecodeServerMessage(data []byte) (*AgentServerMessage, error) {
	if m := decodeDelta(data); m != nil {
		return m, nil
	}
	m := new(AgentServerMessage)
	return m, proto.Unmarshal(data, m)
}

// decodeDelta returns nil unless data is a delta and holds nothing else.
func decodeDelta(data []byte) *AgentServerMessage {
	outer, update := sole(data)
	if outer != tagUpdate {
		return nil
	}
	kind, delta := sole(update)
	inner, text := sole(delta)
	switch isText := inner == tagText && utf8.Valid(text); {
	case kind == tagTextDelta && isText:
		m := new(updateOf[InteractionUpdate_TextDelta, TextDeltaUpdate])
		m.kind.TextDelta, m.delta.Text = &m.delta, string(text)
		return m.linked(&m.kind)
	case kind == tagThinkingDelta && isText:
		m := new(updateOf[InteractionUpdate_ThinkingDelta, ThinkingDeltaUpdate])
		m.kind.ThinkingDelta, m.delta.Text = &m.delta, string(text)
		return m.linked(&m.kind)
	case kind == tagTokenDelta && len(delta) == 2 && delta[0] == tagTokens && delta[1] < 0x80:
		m := new(updateOf[InteractionUpdate_TokenDelta, TokenDeltaUpdate])
		m.kind.TokenDelta, m.delta.Tokens = &m.delta, int32(delta[1])
		return m.linked(&m.kind)
	}
	return nil
}

// sole reads a message as one length-delimited field with a tag of one byte. The tag is 0 if that does not fit.
func sole(message []byte) (tag byte, value []byte) {
	if len(message) > 0 {
		if value, n := protowire.ConsumeBytes(message[1:]); n == len(message)-1 {
			return message[0], value
		}
	}
	return 0, nil
}

// An updateOf holds a message and all that it points to.
type updateOf[Kind, Delta any] struct {
	message AgentServerMessage
	outer   AgentServerMessage_InteractionUpdate
	update  InteractionUpdate
	kind    Kind
	delta   Delta
}

func (m *updateOf[Kind, Delta]) linked(kind isInteractionUpdate_Kind) *AgentServerMessage {
	m.message.Kind, m.outer.InteractionUpdate, m.update.Kind = &m.outer, &m.update, kind
	return &m.message
}
