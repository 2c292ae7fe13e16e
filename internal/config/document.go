package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/jsonx"
)

// maxDepth bounds how much indenting can add to a saved file.
const maxDepth = 32

// A Document is a JSON object that keeps its keys in order and its values as
// they were written, so that an edit changes nothing but what it names. The
// zero value is an empty object.
type Document struct {
	keys   []string
	values map[string]jsontext.Value
}

// ParseDocument reads one JSON object, after an optional byte-order mark. An
// error gives the line and column.
func ParseDocument(data []byte) (*Document, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if offset, err := checkSyntax(data); err != nil {
		before := data[:offset]
		line := bytes.Count(before, []byte("\n")) + 1
		column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
		return nil, fmt.Errorf("line %d, column %d: %w", line, column, err)
	}
	doc, _ := AsObject(data)
	return doc, nil
}

// checkSyntax finds the first reason why data is not exactly one object.
func checkSyntax(data []byte) (offset int64, err error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	for first := true; first || dec.StackDepth() > 0; first = false {
		token, err := dec.ReadToken()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return syntax.ByteOffset, explainSyntax(syntax, data)
		}
		switch {
		case err != nil, first && token.Kind() != '{':
			return 0, errors.New("expected a JSON object, {...}")
		case dec.StackDepth() > maxDepth:
			return dec.InputOffset() - 1, fmt.Errorf("nested more than %d levels deep", maxDepth)
		}
	}
	if rest := bytes.TrimLeft(data[dec.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return int64(len(data) - len(rest)), errors.New("unexpected text after the closing brace")
	}
	return 0, nil
}

func explainSyntax(e *jsontext.SyntacticError, data []byte) error {
	rest := data[e.ByteOffset:]
	switch r, size := utf8.DecodeRune(rest); {
	case errors.Is(e, jsontext.ErrDuplicateName):
		return fmt.Errorf("the key %q appears twice", e.JSONPointer.LastToken())
	case errors.Is(e, io.ErrUnexpectedEOF):
		return errors.New("the text ends before its closing brace")
	case r == 0, r == utf8.RuneError && size == 1:
		return errors.New("the text is not UTF-8; save it in that encoding")
	case r == '/', r == '#':
		return errors.New("JSON has no comments")
	case r == ',':
		return errors.New("unexpected comma; JSON allows none after the last item")
	}
	return e.Err
}

// AsObject splits valid JSON into its members. For any other kind of value it
// returns an empty Document and false.
func AsObject(raw jsontext.Value) (*Document, bool) {
	doc := new(Document)
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw))
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '{' {
		return doc, false
	}
	for dec.PeekKind() == '"' {
		var key string
		var value jsontext.Value
		if json.UnmarshalDecode(dec, &key) != nil || json.UnmarshalDecode(dec, &value) != nil {
			return new(Document), false
		}
		doc.Set(key, value)
	}
	return doc, true
}

// Get returns the value of key as JSON, or nil if there is no such key.
func (d *Document) Get(key string) jsontext.Value { return d.values[key] }

// Len returns the number of members.
func (d *Document) Len() int { return len(d.keys) }

// Has reports whether key holds a value other than null.
func (d *Document) Has(key string) bool { return d.Get(key) != nil && d.Get(key).Kind() != 'n' }

// Text returns the string under key without surrounding spaces, or "".
func (d *Document) Text(key string) (s string) {
	_ = decode(d.Get(key), &s, key) // any other kind of value leaves s empty
	return s
}

// Object returns a copy of the object under key: edit it, then Set it. If key
// holds no object, the copy is empty and ok is false.
func (d *Document) Object(key string) (doc *Document, ok bool) { return AsObject(d.Get(key)) }

// List returns the items of the array under key, or nil if it holds none.
func (d *Document) List(key string) []jsontext.Value {
	var items []jsontext.Value
	if jsonx.Strict(d.Get(key), &items) != nil {
		return nil
	}
	return items
}

// Set gives key a value, which must be valid JSON. A key that exists keeps its
// place and a new one goes last.
func (d *Document) Set(key string, value jsontext.Value) {
	if d.values == nil {
		d.values = make(map[string]jsontext.Value)
	}
	if _, exists := d.values[key]; !exists {
		d.keys = append(d.keys, key)
	}
	d.values[key] = value
}

// Delete removes key, if it is there.
func (d *Document) Delete(key string) {
	delete(d.values, key)
	d.keys = slices.DeleteFunc(d.keys, func(k string) bool { return k == key })
}

// A ShapeError says that an edit would replace something that is not an object.
type ShapeError struct{ Key string }

func (e *ShapeError) Error() string { return fmt.Sprintf("%q in config.json is not an object", e.Key) }

// Edit lets edit change the object under key, which is made if it is absent.
// Any other value there is left alone, with a *ShapeError.
func (d *Document) Edit(key string, edit func(*Document)) error {
	object, ok := d.Object(key)
	if !ok && d.Has(key) {
		return &ShapeError{key}
	}
	edit(object)
	d.Set(key, object.JSON())
	return nil
}

// EditProvider lets edit change a provider's entry, which is empty for a new one.
func (d *Document) EditProvider(name string, edit func(entry *Document)) error {
	return d.Edit("providers", func(providers *Document) {
		entry, _ := providers.Object(name)
		edit(entry)
		providers.Set(name, entry.JSON())
	})
}

// All yields the members in order. Do not Delete during the loop.
func (d *Document) All() iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		for _, key := range d.keys {
			if !yield(key, d.values[key]) {
				return
			}
		}
	}
}

// JSON returns the object as JSON.
func (d *Document) JSON() jsontext.Value {
	out := []byte{'{'}
	for key, value := range d.All() {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(append(out, jsonx.Marshal(key)...), ':'), value...)
	}
	return append(out, '}')
}

// sameJSON reports whether two values differ in white space at most.
func sameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	return a.Compact() == nil && b.Compact() == nil && bytes.Equal(a, b)
}
