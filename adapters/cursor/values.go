package cursor

import (
	"cmp"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"opencodex/internal/jsonx"
)

// encodeValue turns valid JSON into a serialized Value. What a Value cannot hold becomes null.
func encodeValue(text []byte) []byte {
	var tree any
	_ = jsonx.Decode(text, &tree)
	value, _ := structpb.NewValue(tree)
	return marshal(cmp.Or(value, structpb.NewNullValue()))
}

// marshal is deterministic, since a blob's id is its hash. It fails only on
// invalid UTF-8, which no decoded request holds.
func marshal(m proto.Message) []byte {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return data
}

const maxSchemaCacheBytes = 4 << 20

// A schemaCache remembers encodeValue for tools' schemas, which a client sends
// again at every step. It starts afresh when it is full. The zero value is ready.
type schemaCache struct {
	mu      sync.Mutex
	encoded map[string][]byte
	bytes   int
}

// encode returns bytes that other requests share.
func (c *schemaCache) encode(schema []byte) []byte {
	c.mu.Lock()
	value, known := c.encoded[string(schema)]
	c.mu.Unlock()
	if known {
		return value
	}
	value = encodeValue(schema)
	size := entryBytes + len(schema) + len(value)
	if size > maxSchemaCacheBytes {
		return value
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes += size; c.encoded == nil || c.bytes > maxSchemaCacheBytes {
		c.encoded, c.bytes = map[string][]byte{}, size
	}
	c.encoded[string(schema)] = value
	return value
}
