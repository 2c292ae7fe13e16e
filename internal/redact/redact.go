// Package redact masks secrets in text that is stored or shown to a third party.
//
// It is best effort, and gives way where masking could hide what a command
// does. A guessed secret lies within one word, so of a pass phrase only the
// first is masked. Shell syntax, globs and ".." always stay. What could be the
// name of a program, file or branch stays too, unless its place shows that it
// is only data. Redact before shortening a text, not after.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// MinSecret is the length from which a known secret is looked for inside other
// text. Shorter ones are placeholders such as "none", which occur by chance.
const MinSecret = 8

// Holds reports whether a variable's value is one of the known secrets, or contains one.
func Holds(value string, known []string) bool {
	return slices.ContainsFunc(known, func(secret string) bool {
		return strings.TrimSpace(value) == secret || len(secret) >= MinSecret && strings.Contains(value, secret)
	})
}

// Secrets masks the known secrets in text that may hold a command, and whatever else looks like one.
func Secrets(text string, known []string) string { return secrets(text, known, false) }

// Prose is Secrets for text that nothing will run. It also masks a plain word after a label such as "password:".
func Prose(text string, known []string) string { return secrets(text, known, true) }

func secrets(text string, known []string, prose bool) string {
	// Longest first, as one secret may hold another.
	for _, secret := range slices.SortedFunc(slices.Values(known), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(secret) >= MinSecret {
			text = strings.ReplaceAll(text, secret, Mask)
		}
	}
	p, used := patterns(), map[string]bool{}
	for _, m := range p.use.FindAllStringSubmatch(text, -1) {
		used[m[1]] = true
	}
	data := func(before, value, after string) string {
		// What is called, or given a name that the text goes on to use, is more than data.
		return hide(value, prose || !strings.HasPrefix(after, "(") && !used[assignedTo(before)])
	}
	text = replace(p.pem, text, func(_, body, _ string) string { return hidePEM(body) })
	text = p.cookies.ReplaceAllStringFunc(text, func(header string) string { return replace(p.cookieValue, header, data) })
	hasKeyName := p.keyName.MatchString(text) // most text has none, which spares it the costly patterns
	apply := func(patterns []*regexp.Regexp, with func(before, value, after string) string) {
		for _, pattern := range patterns {
			if hasKeyName || !strings.Contains(pattern.String(), keyName) {
				text = replace(pattern, text, with)
			}
		}
	}
	apply(p.data, data)
	apply(p.labelled, func(_, value, _ string) string { return hide(value, prose) })
	return text
}

// assignedTo returns NAME if text ends in NAME=, with or without an opening quote.
func assignedTo(text string) string {
	text, ok := strings.CutSuffix(strings.TrimRight(text, `\"'`), "=")
	if !ok {
		return ""
	}
	return text[strings.LastIndexFunc(text, func(c rune) bool { return c != '_' && !alphanumeric(c) })+1:]
}

// homeFolder takes a folder that is not at the root, such as /mnt/c/Users, only if the path goes on: its last part may be a program.
var homeFolder = sync.OnceValue(func() *regexp.Regexp {
	const home, name = `/(?:home|Users)/`, `([\pL\pN_](?:\.?[\pL\pN_@+-])*)`
	return regexp.MustCompile(`(?:(?:^|[^\w./~-]|\\[nrt]|://)` + home + `|\b[A-Za-z]:\\+Users\\+)` + name + `|` + home + name + `/`)
})

// Paths masks the user's name in home folders. A glob or a variable in its place is no name.
func Paths(text string) string {
	return replace(homeFolder(), text, func(_, name, after string) string {
		if strings.IndexAny(after[:min(1, len(after))], "*?[{$") == 0 {
			return name
		}
		return Mask
	})
}

// replace rewrites each group of each match.
func replace(pattern *regexp.Regexp, text string, with func(before, group, after string) string) string {
	var out strings.Builder
	done := 0
	for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
		for span := range slices.Chunk(m[2:], 2) {
			if start, end := span[0], span[1]; start >= 0 {
				out.WriteString(text[done:start])
				out.WriteString(with(text[:start], text[start:end], text[end:]))
				done = end
			}
		}
	}
	return out.String() + text[done:]
}
