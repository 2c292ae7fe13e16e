// Package schema rewrites JSON Schemas for providers that take only part of the language.
//
// Its input is valid JSON. Key order and numbers stay as they were written, and
// however a schema refers to itself, the output is bounded in depth and size.
package schema

import (
	"bytes"
	"iter"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"opencodex/internal/jsonx"
)

const (
	// maxDepth bounds nesting, references included. What lies deeper is left unconstrained.
	maxDepth = 48
	// References may add maxGrowth times the schema's own size, and spareBytes.
	maxGrowth, spareBytes = 16, 16 << 10
	// maxRepeats is how often a recursive definition appears inside itself.
	maxRepeats = 2
)

// Inline replaces each $ref by its target, whose keywords give way to those beside
// the reference, and drops the definitions. Past a bound, only the target's type is kept.
func Inline(schema []byte) []byte {
	if !bytes.Contains(schema, []byte(`"$ref"`)) {
		return schema
	}
	in := inliner{root: &node{Result: gjson.ParseBytes(schema)}, budget: maxGrowth*len(schema) + spareBytes, open: map[*node]int{}}
	in.schema(in.root.Result, 0)
	return in.Buf
}

// A node is a place that references lead to or through, indexed once.
type node struct {
	gjson.Result
	children map[string]*node
}

func (n *node) child(name string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
		n.ForEach(func(key, value gjson.Result) bool {
			n.children[key.String()] = &node{Result: value}
			return true
		})
	}
	if c := n.children[name]; c != nil {
		return c
	}
	return &node{}
}

type inliner struct {
	jsonx.Writer
	root   *node
	budget int
	open   map[*node]int // how often each target is being written
}

// resolve follows a JSON pointer into the schema itself. Any other reference leads to nothing.
func (in *inliner) resolve(ref string) *node {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" || len(steps) > maxDepth {
		return &node{}
	}
	at := in.root
	for _, step := range steps[1:] {
		at = at.child(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
	}
	return at
}

func (in *inliner) schema(s gjson.Result, depth int) {
	switch {
	case s.Type != gjson.JSON:
		in.Literal(s.Raw)
	case depth > maxDepth:
		in.Literal("{}")
	case s.IsArray():
		in.Array(func() {
			for _, member := range s.Array() {
				in.schema(member, depth+1)
			}
		})
	default:
		in.Object(func() { in.keywords(s, map[string]bool{"$defs": true, "definitions": true}, depth) })
	}
}

// keywords writes those of s, and of what it refers to, that are not yet done.
func (in *inliner) keywords(s gjson.Result, done map[string]bool, depth int) {
	var ref string
	for key, value := range s.ForEach {
		if key.Str == "$ref" {
			ref = value.Str
		} else if !done[key.Str] {
			done[key.Str] = true
			in.keyword(key, value, depth+1)
		}
	}
	if ref == "" {
		return
	}
	switch target := in.resolve(ref); {
	case !target.IsObject():
	case in.open[target] < maxRepeats && depth < maxDepth && len(target.Raw) <= in.budget:
		in.budget -= len(target.Raw)
		in.open[target]++
		in.keywords(target.Result, done, depth+1)
		in.open[target]--
	case !done["type"] && isType(target.child("type").Str):
		in.Key("type").Str(target.child("type").Str)
	}
}

func (in *inliner) keyword(key, value gjson.Result, depth int) {
	writeKey(&in.Writer, key)
	switch key.Str {
	case "properties", "patternProperties", "dependentSchemas":
		in.Object(func() {
			for name, member := range members(value) {
				writeKey(&in.Writer, name)
				in.schema(member, depth)
			}
		})
	case "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames",
		"unevaluatedItems", "unevaluatedProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else":
		in.schema(value, depth)
	default:
		in.Literal(value.Raw)
	}
}

// members yields those of an object, in order. Anything else has none.
func members(object gjson.Result) iter.Seq2[gjson.Result, gjson.Result] {
	if !object.IsObject() {
		return func(func(key, value gjson.Result) bool) {}
	}
	return object.ForEach
}

// writeKey starts a member under a key that is still escaped.
func writeKey(w *jsonx.Writer, key gjson.Result) *jsonx.Writer {
	return w.Key(key.Raw[1 : len(key.Raw)-1])
}

func isType(name string) bool {
	switch name {
	case "string", "number", "integer", "boolean", "array", "object":
		return true
	}
	return false
}
