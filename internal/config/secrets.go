package config

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"opencodex/internal/jsonx"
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
			if secretHeader.MatchString(name) {
				all = append(all, strings.TrimSpace(value))
			}
		}
	}
	return slices.DeleteFunc(all, func(v string) bool { return v == "" || variable.MatchString(`"`+v+`"`) })
}

var wholeReference = regexp.MustCompile(`^\$(?:\{(\w+)\}|([A-Za-z_]\w*))$`)

// Expand resolves a key that is written as ${NAME} or $NAME, and also returns that name. Any other is a literal.
func Expand(key string, getenv func(string) string) (value, variable string) {
	m := wholeReference.FindStringSubmatch(key)
	if m == nil {
		return key, ""
	}
	return strings.TrimSpace(getenv(m[1] + m[2])), m[1] + m[2]
}

// Keys returns the provider's keys as written, the active one first.
func (p *Provider) Keys() []string {
	var keys []string
	if p.APIKey != "" {
		keys = append(keys, p.APIKey)
	}
	for _, k := range p.APIKeyPool {
		if !slices.Contains(keys, k.Key) {
			keys = append(keys, k.Key)
		}
	}
	return keys
}

// Activate makes a key of the provider's pool its active one, unless it has left the pool.
func (s *Store) Activate(provider, key string) error {
	return s.Update(func(doc *Document, current *Snapshot) error {
		if p := current.Provider(provider); p != nil && slices.Contains(p.Keys(), key) {
			providers, _ := doc.Object("providers")
			entry, _ := providers.Object(provider)
			if old := p.APIKey; old != "" && !slices.ContainsFunc(p.APIKeyPool, func(k PoolKey) bool { return k.Key == old }) {
				entry.Set("apiKeyPool", jsonx.Marshal(append(entry.List("apiKeyPool"), jsonx.Marshal(NewPoolKey(old, "")))))
			}
			entry.Set("apiKey", jsonx.Marshal(key))
			providers.Set(provider, entry.JSON())
			doc.Set("providers", providers.JSON())
		}
		return nil
	})
}

// NewPoolKey makes a pool's entry, whose id is the start of the key's hash.
func NewPoolKey(key, label string) PoolKey {
	sum := sha256.Sum256([]byte(key))
	return PoolKey{ID: hex.EncodeToString(sum[:4]), Key: key, Label: label}
}
