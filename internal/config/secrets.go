package config

import (
	"net/url"
	"slices"
	"strings"

	"opencodex/internal/lazy"
)

var (
	// variable finds ${NAME} anywhere in JSON text, and $NAME as a whole string.
	variable     = lazy.Regexp(`\$\{(\w+)\}|"\s*\$([A-Za-z_]\w*)\s*"`)
	secretHeader = lazy.Regexp(`(?i)key|token|secret|auth|password|cookie`)
)

func references(doc *Document) (names []string) {
	for _, m := range variable().FindAllSubmatch(doc.JSON(), -1) {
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
	for _, k := range s.ClientKeys {
		all = append(all, k.Key)
	}
	if u, err := url.Parse(s.Proxy.URL); err == nil {
		password, _ := u.User.Password()
		all = append(all, password)
	}
	for _, p := range s.Providers {
		all = append(all, p.APIKey)
		for _, k := range p.APIKeyPool {
			all = append(all, k.Key)
		}
		for name, value := range p.Headers {
			if secretHeader().MatchString(name) {
				all = append(all, strings.TrimSpace(value))
			}
		}
	}
	return slices.DeleteFunc(all, func(v string) bool { return v == "" || variable().MatchString(`"`+v+`"`) })
}

var wholeReference = lazy.Regexp(`^\$(?:\{(\w+)\}|([A-Za-z_]\w*))$`)

// Expand resolves a key that is written as ${NAME} or $NAME, and also returns that name. Any other is a literal.
func Expand(key string, getenv func(string) string) (value, variable string) {
	m := wholeReference().FindStringSubmatch(key)
	if m == nil {
		return key, ""
	}
	return strings.TrimSpace(getenv(m[1] + m[2])), m[1] + m[2]
}

// MaskKey returns what may be shown of a key: a ${NAME} reference, the ends of a long key, and nothing of a short one.
func MaskKey(key string) string {
	switch letters := []rune(key); {
	case strings.HasPrefix(key, "${") && wholeReference().MatchString(key):
		return key
	case len(letters) > 12:
		return string(letters[:4]) + stars + string(letters[len(letters)-4:])
	}
	return stars
}

const stars = "****"
