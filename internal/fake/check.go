package fake

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// A checker reads a request and remembers the first rule that it breaks, so
// that a wire's rules read as a list.
type checker struct {
	allowed []string
	http    *http.Request // nil in a pure check, as is signer
	signer  *signer

	err    error
	status int    // of err, if not 400
	stale  string // the refusal of a signature that the server did not make
}

func (c *checker) run(decode func(*checker, []byte) Request, body []byte) (Request, error) {
	c.require(utf8.Valid(body), "the body is not UTF-8")
	req := decode(c, body)
	return req, c.err
}

func check(decode func(*checker, []byte) Request, body []byte, extensions []string) error {
	_, err := (&checker{allowed: extensions}).run(decode, body)
	return err
}

func (c *checker) declare(req *Request, tool Tool) {
	c.require(!declares(req.Tools, tool.Name), "tool %q is declared twice", tool.Name)
	req.Tools = append(req.Tools, tool)
}

// text reads the string field name of the object at at.
func (c *checker) text(at string, f fields, name string) string {
	return read[string](c, at+"."+name, f[name])
}

// kind reads an object's type.
func (c *checker) kind(at string, raw json.RawMessage) string {
	return c.text(at, read[fields](c, at, raw), "type")
}

// oneOf reads a string field that is absent or among the space-separated values.
func (c *checker) oneOf(at string, f fields, name, values string) string {
	value := c.text(at, f, name)
	c.require(value == "" || among(value, values) || c.allows(value), "%s.%s: %q is not one of %s", at, name, value, values)
	return value
}

func among(value, values string) bool { return slices.Contains(strings.Fields(values), value) }

func isObject(raw []byte) bool {
	var f fields
	return json.Unmarshal(raw, &f) == nil && f != nil
}

func isString(raw json.RawMessage) bool { return len(raw) > 0 && raw[0] == '"' }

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
