package fake

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A checker reads a request and remembers the first rule that it breaks, so
// that a wire's rules read as a list.
type checker struct {
	allowed []string
	err     error
}

// fields is a JSON object on its way in.
type fields map[string]json.RawMessage

func (c *checker) require(ok bool, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *checker) allows(extension string) bool { return slices.Contains(c.allowed, extension) }

// closed reads an object that may hold only the space-separated known fields.
func (c *checker) closed(at string, raw json.RawMessage, known string) fields {
	f := read[fields](c, at, raw)
	c.require(f != nil, "%s must be an object", at)
	names := strings.Fields(known)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		c.require(slices.Contains(names, name) || c.allows(name), "%s has the unknown field %q", at, name)
	}
	return f
}

// list reads an array that may be absent, but not empty.
func (c *checker) list(at string, raw json.RawMessage) []json.RawMessage {
	items := read[[]json.RawMessage](c, at, raw)
	c.require(raw == nil || len(items) > 0, "%s must not be empty", at)
	return items
}

// read decodes raw. An absent or null value is the zero T.
func read[T any](c *checker, at string, raw json.RawMessage) T {
	var v T
	if raw != nil {
		err := json.Unmarshal(raw, &v)
		c.require(err == nil, "%s: %v", at, err)
	}
	return v
}
