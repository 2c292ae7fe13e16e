// Package credential finds the secret that a provider is called with.
// Its errors name what is missing and never hold a secret.
package credential

import (
	"regexp"
	"strings"
	"unicode"

	"opencodex/internal/config"
	"opencodex/internal/turn"
)

// A Source resolves providers' keys.
type Source struct {
	Getenv func(string) string
}

var reference = regexp.MustCompile(`^\$(?:\{(\w+)\}|([A-Za-z_]\w*))$`)

// Key returns the provider's key, which is empty for a provider that has none.
func (s *Source) Key(p *config.Provider) (string, error) {
	key := p.APIKey
	if key == "" && len(p.APIKeyPool) > 0 {
		key = p.APIKeyPool[0].Key
	}
	if p.AuthMode == config.AuthOAuth {
		return "", turn.Errorf(turn.Misconfigured, `provider %q uses an OAuth login, which is not supported for it; set "apiKey" and remove "authMode"`, p.Name)
	}
	if strings.HasPrefix(key, "keychain:") {
		return "", turn.Errorf(turn.Misconfigured, `the key of provider %q is a keychain reference, which is not supported; use a ${VARIABLE} instead`, p.Name)
	}
	if m := reference.FindStringSubmatch(key); m != nil {
		name := m[1] + m[2]
		if key = strings.TrimSpace(s.Getenv(name)); key == "" {
			return "", turn.Errorf(turn.Misconfigured, "provider %q takes its key from %s, which is not set where opencodex runs; set it and restart opencodex", p.Name, name)
		}
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", turn.Errorf(turn.Misconfigured, "the key of provider %q holds a line break or control character; paste it again", p.Name)
	}
	return key, nil
}
