// Package redact masks secrets in text that is stored or shown to a third party.
//
// It is best effort, and gives way where masking could hide what a command
// does: a guessed secret is one literal word, never a variable, a substitution
// or anything past a space or a shell operator. So of a pass phrase only the
// first word is masked. Redact before shortening a text, not after.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// MinSecret is the length from which a known secret is looked for inside other
// text. Shorter ones are placeholders such as "none", which occur by chance.
const MinSecret = 8

const (
	special = `\s"'\x60\\;&|<>()$`
	// literal is a word in which a shell expands nothing at the start and runs nothing.
	literal = `[^` + special + `{\[](?:[^` + special + `]|\$+[^` + special + `{\[])*`
	quote   = `(?:\\?["'])?`
	keyName = `(?:api[_ -]?key|access[_-]?key|private[_ -]?key|secret[_-]?key|token|passw(?:or)?d|passphrase|secret|credentials?)`
	// assign leaves out "NAME= word", where the word is a command.
	assign  = quote + `(?:=|[ \t]+=[ \t]*|[ \t]*:[ \t]*)` + quote
	base64  = `[A-Za-z0-9+/=]`
	pemGap  = `(?:\s|\\[rn])`
	pemOpen = `-----BEGIN [A-Z0-9 ]+-----` + pemGap + `*`
)

// In each pattern, the one group is the secret.
var (
	patterns = compile(
		pemOpen+`((?:`+base64+`{40,}`+pemGap+`+)*(?:`+base64+`{4})+)`+pemGap+`*-----END`,
		pemOpen+`(`+base64+`{40,}(?:`+pemGap+`+`+base64+`{40,})*)`,
		`(?i)authorization`+assign+`(?:(?:bearer|basic|token|digest|negotiate|apikey)[ \t]+)?(`+literal+`|[$\[])`,
		`(?i)(?:^|[^=\w])bearer[ \t]+(\w[\w.~+/=-]{7,})`,
		`(?:^|[^=\w])Basic[ \t]+([A-Za-z0-9][a-z]*[A-Z0-9]`+base64+`{5,})`,
		`(?i)`+keyName+assign+`(`+literal+`)`,
		`(?i)--[\w-]*`+keyName+`[ \t]+`+quote+`(\w(?:`+literal+`)?)`,
		`(?i)<[\w:.-]*`+keyName+`>(`+literal+`)</`,
		`://([^`+special+`/@:]*:[^`+special+`/]+)@`,
		`(?:^|\s)(?:-u[ \t]*|--user[= \t]+)`+quote+`([^`+special+`:]+:`+literal+`)`,
		`\b(eyJ[\w-]{4,}\.[\w-]{4,}\.[\w-]*)`,
		`\b((?:sk-|gh[posu]_|github_pat_|glpat-|xox[a-z]-|AIza)[\w-]{8,}|npm_[A-Za-z0-9]{16,}|A[KS]IA[A-Z0-9]{12,})`,
	)
	cookies     = regexp.MustCompile(`(?i)cookie` + assign + `(?:[\w.-]+=` + literal + `(?:; ?)?)+`)
	cookieValue = regexp.MustCompile(`(?:^[^=:]*[=:][^=]*|;[^=]*)=([^;]+)`)
	homeFolder  = regexp.MustCompile(`(?:/home/|/Users/|\b[A-Za-z]:\\+Users\\+)([^` + special + `/]+)`)
)

func compile(sources ...string) []*regexp.Regexp {
	all := make([]*regexp.Regexp, len(sources))
	for i, source := range sources {
		all[i] = regexp.MustCompile(source)
	}
	return all
}

// Secrets masks the known secrets in text, and whatever else looks like one.
func Secrets(text string, known []string) string {
	// Longest first, as one secret may hold another.
	for _, secret := range slices.SortedFunc(slices.Values(known), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(secret) >= MinSecret {
			text = strings.ReplaceAll(text, secret, Mask)
		}
	}
	text = cookies.ReplaceAllStringFunc(text, func(header string) string { return mask(cookieValue, header) })
	for _, pattern := range patterns {
		text = mask(pattern, text)
	}
	return text
}

// Paths masks the user's name in home folders.
func Paths(text string) string { return mask(homeFolder, text) }

func mask(pattern *regexp.Regexp, text string) string {
	var out strings.Builder
	done := 0
	for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
		// A pattern takes a lone "$" or "[" to stop at a variable or an earlier mask.
		if secret := text[m[2]:m[3]]; secret != "$" && secret != "[" {
			out.WriteString(text[done:m[2]])
			out.WriteString(Mask)
			done = m[3]
		}
	}
	return out.String() + text[done:]
}
