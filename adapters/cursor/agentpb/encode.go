package agentpb

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// AppendText appends the text field of a UserMessage or an AssistantMessage, whose
// value text appends. That is valid UTF-8, and need never be made into a string.
func AppendText(dst []byte, text func([]byte) []byte) []byte {
	if field := delimited(text(dst), len(dst), tagText); field[len(dst)+1] != 0 {
		return field
	}
	return dst // an empty string is left out
}

// AppendTextStep appends a ConversationStep that is an AssistantMessage.
func AppendTextStep(dst []byte, text func([]byte) []byte) []byte {
	return delimited(AppendText(dst, text), len(dst), tagAssistantMessage)
}

// delimited makes a field of buf[start:].
func delimited(buf []byte, start int, tag byte) []byte {
	head := protowire.AppendVarint(append(make([]byte, 0, 11), tag), uint64(len(buf[start:])))
	return slices.Insert(buf, start, head...)
}
