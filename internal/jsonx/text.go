package jsonx

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Text is a string kept as it stands between its JSON quotes, so that it
// crosses the proxy without being unescaped and escaped again. It is always
// valid UTF-8 with valid escapes. The zero Text is empty.
type Text struct{ escaped string }

// Quote makes a Text of s.
func Quote(s string) Text {
	quoted := appendQuoted(nil, s)
	return Text{frozen(quoted[1 : len(quoted)-1])}
}

func appendQuoted(dst []byte, s string) []byte {
	dst = slices.Grow(dst, len(s)+len(s)/8+2) // with room for the usual share of escapes
	dst, _ = jsontext.AppendQuote(dst, s)     // the error reports invalid UTF-8, which it has replaced
	return dst
}

// Join puts sep between the texts.
func Join(sep string, texts ...Text) Text {
	if len(texts) == 1 {
		return texts[0]
	}
	all := make([]string, len(texts))
	for i, t := range texts {
		all[i] = t.escaped
	}
	return Text{strings.Join(all, Quote(sep).escaped)}
}

// String returns the text unescaped.
func (t Text) String() string {
	if !strings.Contains(t.escaped, `\`) {
		return t.escaped
	}
	return frozen(t.Append(make([]byte, 0, t.Len())))
}

// Append adds the text to plain, unescaped.
func (t Text) Append(plain []byte) []byte { return appendUnescaped(plain, view(t.escaped)) }

// appendUnescaped takes what stands between the quotes of a valid JSON string.
// As nothing needs checking again, it copies whole runs, and leaves only \u to the library.
func appendUnescaped(plain, rest []byte) []byte {
	for i := bytes.IndexByte(rest, '\\'); i >= 0; i = bytes.IndexByte(rest, '\\') {
		plain = append(plain, rest[:i]...)
		c := rest[i+1]
		switch c {
		case 'u':
			plain, _ = jsontext.AppendUnquote(plain, slices.Concat([]byte{'"'}, rest[i:], []byte{'"'}))
			return plain
		case 'b':
			c = '\b'
		case 'f':
			c = '\f'
		case 'n':
			c = '\n'
		case 'r':
			c = '\r'
		case 't':
			c = '\t'
		}
		plain, rest = append(plain, c), rest[i+2:]
	}
	return append(plain, rest...)
}

// Compact returns the text without the escapes that JSON does not need, such as the \u that some clients write for all but ASCII.
func (t Text) Compact() Text {
	if !strings.Contains(t.escaped, `\u`) && !strings.Contains(t.escaped, `\/`) {
		return t
	}
	return Quote(t.String())
}

// Cut splits the text at the first sep, which must be punctuation that JSON does not escape.
func (t Text) Cut(sep string) (before, after Text, found bool) {
	before.escaped, after.escaped, found = strings.Cut(t.escaped, sep)
	return before, after, found
}

// Contains looks in a compact text for s, which must begin with punctuation and hold nothing that JSON escapes.
func (t Text) Contains(s string) bool { return strings.Contains(t.escaped, s) }

// Len is the size on the wire, in bytes.
func (t Text) Len() int { return len(t.escaped) }

// IsZero reports whether the text is empty.
func (t Text) IsZero() bool { return t.escaped == "" }

// Equal compares the unescaped texts.
func (t Text) Equal(u Text) bool { return t == u || t.String() == u.String() }

// UnmarshalJSONFrom reads a string or null.
func (t *Text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	switch {
	case err != nil:
		return err
	case v[0] == '"':
		t.escaped = keep(dec, v[1:len(v)-1])
	case v[0] != 'n':
		return errors.New("not a string")
	}
	return nil
}

// MarshalJSONTo writes the text as a string.
func (t Text) MarshalJSONTo(enc *jsontext.Encoder) error {
	return enc.WriteValue(jsontext.Value(`"` + t.escaped + `"`))
}

// A TextBuilder gathers a Text from its pieces. The zero value is ready.
type TextBuilder struct{ b strings.Builder }

// Add appends t.
func (b *TextBuilder) Add(t Text) { b.b.WriteString(t.escaped) }

// Text returns what has been gathered.
func (b *TextBuilder) Text() Text { return Text{b.b.String()} }

// Reset starts a new text.
func (b *TextBuilder) Reset() { b.b.Reset() }
