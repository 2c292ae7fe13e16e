package jsonx

import "strings"

// Blank reports whether the text is only white space. Most texts are told by their first byte.
func (t Text) Blank() bool {
	if rest := strings.TrimSpace(t.escaped); rest == "" || rest[0] != '\\' {
		return rest == ""
	}
	return strings.TrimSpace(t.String()) == ""
}
