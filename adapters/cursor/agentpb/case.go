// Package agentpb holds the messages of Cursor's agent protocol, generated from
// agent.proto. A message has at most one oneof, always named Kind. Unknown fields
// survive decoding and encoding; a string that is not valid UTF-8 fails both.
package agentpb

import "google.golang.org/protobuf/proto"

// Case returns the lowerCamelCase name of the member of m's oneof that is set, or
// "unknown" if there is none, which is how a case newer than agent.proto looks.
func Case(m proto.Message) string {
	if m != nil {
		message := m.ProtoReflect()
		if kind := message.Descriptor().Oneofs().ByName("kind"); kind != nil {
			if field := message.WhichOneof(kind); field != nil {
				return field.JSONName()
			}
		}
	}
	return "unknown"
}
