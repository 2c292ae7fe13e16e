package config

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// variable finds ${NAME} anywhere in JSON text, and $NAME as a whole string.
	variable     = regexp.MustCompile(`\$\{(\w+)\}|"\s*\$([A-Za-z_]\w*)\s*"`)
	secretHeader = regexp.MustCompile(`(?i)key|token|secret|auth|password|cookie`)
)

func references(doc *Document) (names []string) {
	for _, m := range variable.FindAllSubmatch(doc.JSON(), -1) {
		names = append(names, string(m[1])+string(m[2]))
	}
	return names
}

// Secrets returns the keys that the config holds, and the value of every
// variable that it refers to, under a known key or not. Disabled and unusable
// providers count too.
func (s *Snapshot) Secrets(getenv func(string) string) []string {
	var all []string
	for _, name := range s.references {
		all = append(all, strings.TrimSpace(getenv(name)))
	}
	for _, p := range s.Providers {
		all = append(all, p.APIKey)
		for _, k := range p.APIKeyPool {
			all = append(all, k.Key)
		}
		for name, value := range p.Headers {
			if secretHeader.MatchString(name) {
				all = append(all, strings.TrimSpace(value))
			}
		}
	}
	return slices.DeleteFunc(all, func(v string) bool { return v == "" || variable.MatchString(`"`+v+`"`) })
}
