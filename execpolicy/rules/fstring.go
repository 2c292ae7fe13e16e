package rules

import (
	"slices"
	"strings"

	"opencodex/internal/lazy"
)

var (
	// lexeme matches a comment, or a string with its prefix.
	lexeme = lazy.Regexp(`(?s)#[^\n]*|(\w*)("""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')`)
	field  = lazy.Regexp(`\{\{|\{([A-Za-z_]\w*)(?:![sr])?\}`)
)

// withoutFStrings rewrites f"{x}" as ("{x}".format(x=x)), on the same lines.
// Codex's Starlark has f-strings that hold plain names, and ours has none.
func withoutFStrings(source string) string {
	return lexeme().ReplaceAllStringFunc(source, func(text string) string {
		m := lexeme().FindStringSubmatch(text)
		if m[1] != "f" && m[1] != "fr" && m[1] != "rf" {
			return text
		}
		var args []string
		for _, f := range field().FindAllStringSubmatch(m[2], -1) {
			if arg := f[1] + "=" + f[1]; f[1] != "" && !slices.Contains(args, arg) {
				args = append(args, arg)
			}
		}
		return "(" + strings.Trim(m[1], "f") + m[2] + ".format(" + strings.Join(args, ", ") + "))"
	})
}
