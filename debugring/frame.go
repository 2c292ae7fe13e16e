package debugring

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

type kind uint8

const (
	kindString kind = iota
	kindInt
	kindBool
	kindStrings
)

// A Field is one member of a frame. Building one does not allocate.
type Field struct {
	key   string
	text  string
	texts []string
	num   int
	flag  bool
	kind  kind
}

// Str returns a string field.
func Str(key, v string) Field { return Field{key: key, kind: kindString, text: v} }

// Int returns a number field.
func Int(key string, v int) Field { return Field{key: key, kind: kindInt, num: v} }

// Bool returns a boolean field.
func Bool(key string, v bool) Field { return Field{key: key, kind: kindBool, flag: v} }

// Strs returns a field that holds a list of strings.
func Strs(key string, v []string) Field { return Field{key: key, kind: kindStrings, texts: v} }

// format leaves out any field that would take the line past its limit, and
// says so, which keeps every line valid JSON after its prefix.
func format(source, event string, fields []Field) string {
	const cutMark = `"truncated":true,`
	line := append(make([]byte, 0, 256), "[ocx:"+source+":"+event+"] {"...)
	cut := false
	for i := range fields {
		next := append(fields[i].appendTo(line), ',')
		if len(next)+len(cutMark) > maxLineBytes {
			cut = true
			continue
		}
		line = next
	}
	if cut {
		line = append(line, cutMark...)
	}
	return string(closeWith(line, '}'))
}

func (f *Field) appendTo(b []byte) []byte {
	b = append(appendQuoted(b, f.key), ':')
	switch f.kind {
	case kindInt:
		return strconv.AppendInt(b, int64(f.num), 10)
	case kindBool:
		return strconv.AppendBool(b, f.flag)
	case kindStrings:
		b = append(b, '[')
		for _, s := range f.texts {
			b = append(appendQuoted(b, s), ',')
		}
		return closeWith(b, ']')
	default:
		return appendQuoted(b, f.text)
	}
}

// appendQuoted copies s first, so that the caller's arguments stay on its
// stack when the ring is off.
func appendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, []byte(s)) // the error only says that invalid UTF-8 was replaced
	return b
}

// closeWith ends an object or list whose members each end in a comma.
func closeWith(b []byte, end byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, end)
}
