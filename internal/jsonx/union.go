package jsonx

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Tag returns the string under key in the object that dec reads next, without
// consuming it. It lets a union choose its struct and still be decoded in one
// pass. The bytes are not validated yet, which is safe here: a look-up of one
// plain key does not recurse.
func Tag(dec *jsontext.Decoder, key string) string {
	if dec.PeekKind() != '{' {
		return ""
	}
	return gjson.GetBytes(dec.UnreadBuffer(), key).Str
}

// Each calls read for every element of the array, or null, that dec reads next. Read consumes one value.
func Each(dec *jsontext.Decoder, read func() error) error {
	tok, err := dec.ReadToken()
	if err != nil || tok.Kind() == 'n' {
		return err
	}
	if tok.Kind() != '[' {
		return ValueError("must be an array")
	}
	for dec.PeekKind() != ']' {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = dec.ReadToken()
	return err
}

// OneOrEach is Each, and also takes a lone value for an array of one.
func OneOrEach(dec *jsontext.Decoder, read func() error) error {
	if kind := dec.PeekKind(); kind == '[' || kind == 'n' {
		return Each(dec, read)
	}
	return read()
}

// Capture returns the JSON of the one value that read consumes from dec. The
// result is part of the document that is being decoded, not a copy of it.
func Capture(dec *jsontext.Decoder, read func() error) (jsontext.Value, error) {
	rest, start := dec.UnreadBuffer(), dec.InputOffset()
	if err := read(); err != nil {
		return nil, err
	}
	return slices.Clip(bytes.TrimLeft(rest[:dec.InputOffset()-start], ",: \t\r\n")), nil
}

// ReadAsText reads any value: a string as itself, null as nothing, the rest as its JSON.
func ReadAsText(dec *jsontext.Decoder) (text Text, err error) {
	if kind := dec.PeekKind(); kind == '"' || kind == 'n' {
		err = text.UnmarshalJSONFrom(dec)
		return text, err
	}
	v, err := dec.ReadValue()
	return Quote(string(v)), err
}

// Args is the JSON text of a call's arguments, which come as a string or as the value itself.
type Args string

// UnmarshalJSONFrom reads either form.
func (a *Args) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	switch v.Kind() {
	case '"':
		*a = Args(frozen(appendUnescaped(make([]byte, 0, len(v)), v[1:len(v)-1])))
	case 'n':
		*a = ""
	default:
		*a = Args(keep(dec, v))
	}
	return err
}
