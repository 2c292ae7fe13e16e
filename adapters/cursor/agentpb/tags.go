package agentpb

import "google.golang.org/protobuf/encoding/protowire"

// The tags of the fields that are read and written by hand. Tests hold them to the generated code.
const (
	tagUpdate        = 1<<3 | byte(protowire.BytesType)
	tagTextDelta     = 1<<3 | byte(protowire.BytesType)
	tagThinkingDelta = 4<<3 | byte(protowire.BytesType)
	tagTokenDelta    = 8<<3 | byte(protowire.BytesType)
	tagText          = 1<<3 | byte(protowire.BytesType)
	tagTokens        = 1<<3 | byte(protowire.VarintType)

	tagAssistantMessage = 1<<3 | byte(protowire.BytesType)
)
