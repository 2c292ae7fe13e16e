package fakecursor

import (
	"encoding/binary"
	"encoding/json"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"opencodex/adapters/cursor/agentpb"
)

// An Object is a message in protobuf JSON. A []byte in it fills a bytes field.
type Object = map[string]any

// must is for what only a mistake in a script can break.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// build fills m from fields, which may also be JSON text as a json.RawMessage.
func build[M proto.Message](m M, fields any) M {
	return must(m, protojson.Unmarshal(must(json.Marshal(fields)), m))
}

// view returns m as protobuf JSON.
func view(m proto.Message) json.RawMessage {
	return must(json.Marshal(json.RawMessage(must(protojson.Marshal(m))))) // protojson varies its spacing on purpose
}

// Encode returns the bytes of an AgentServerMessage.
func Encode(message Object) []byte {
	return must(proto.Marshal(build(&agentpb.AgentServerMessage{}, message)))
}

// Envelope frames a payload, for [Server.Raw].
func Envelope(flags byte, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(payload))), payload...)
}

// Args turns a JSON object into the argument map of an McpArgs.
func Args(object string) map[string][]byte {
	args := map[string][]byte{}
	for key, value := range gjson.Parse(object).Map() {
		args[key] = must(proto.Marshal(build(&structpb.Value{}, json.RawMessage(value.Raw))))
	}
	return args
}

// valueJSON reads a serialized google.protobuf.Value.
func (r *Run) valueJSON(data []byte) json.RawMessage {
	var v structpb.Value
	r.require(proto.Unmarshal(data, &v) == nil && v.GetKind() != nil, "%q is not a serialized Value", data)
	return view(&v)
}
