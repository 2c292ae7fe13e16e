// Package setup works out which providers to offer a newcomer, and which model to start with.
// It reads only the environment that it is given, and calls no provider.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/config"
	"opencodex/internal/destination"
	"opencodex/internal/jsonx"
	"opencodex/internal/lazy"
	"opencodex/internal/preset"
)

// Ollama is the name of the one provider that is looked for without a key.
const Ollama = "ollama"

// A Candidate is a provider that init may add.
type Candidate struct {
	Name, Adapter, BaseURL string
	Variable               string // holds the key, if it needs one
	Guessed                bool   // it counts as found only if it lists models
}

func (c Candidate) String() string {
	if c.Variable == "" {
		return fmt.Sprintf("%s (%s)", c.Name, c.BaseURL)
	}
	return fmt.Sprintf("%s (%s, key from $%s)", c.Name, c.BaseURL, c.Variable)
}

// Entry is the candidate as config.json has it. A local address is allowed, since only the user can have named it.
func (c Candidate) Entry() jsontext.Value {
	var entry config.Document
	entry.Set("adapter", jsonx.Marshal(c.Adapter))
	entry.Set("baseUrl", jsonx.Marshal(c.BaseURL))
	if c.Variable != "" {
		entry.Set("apiKey", jsonx.Marshal("${"+c.Variable+"}"))
	}
	if errors.Is(config.ParseProvider(c.Name, entry.JSON()).Problem, destination.ErrPrivate) {
		entry.Set("allowPrivateNetwork", jsonx.Marshal(true))
	}
	return entry.JSON()
}

// Provider is the candidate as the config would read it.
func (c Candidate) Provider() *config.Provider { return config.ParseProvider(c.Name, c.Entry()) }

// Complete fills in what the flags leave out.
func (c Candidate) Complete(getenv func(string) string) (Candidate, error) {
	p, _ := preset.Find(c.Name)
	if c.Name == Ollama {
		p.BaseURL = ollamaURL(getenv)
	}
	c.Adapter, c.BaseURL = cmp.Or(c.Adapter, p.Adapter, config.AdapterOpenAIChat), cmp.Or(strings.TrimSpace(c.BaseURL), p.BaseURL)
	c.Variable = cmp.Or(strings.Trim(c.Variable, "${} "), p.KeyVariable)
	key, variable := config.Expand("${"+c.Variable+"}", getenv)
	switch {
	case c.Name == config.BuiltinName:
		return c, errors.New("the name openai is for the ChatGPT login; for an API key use --provider openai-apikey")
	case c.BaseURL == "":
		return c, fmt.Errorf("%s needs --base-url; the presets are: %s", c.Name, strings.Join(PresetNames(), ", "))
	case c.Variable == "", variable != "" && key != "":
		return c, nil
	case c.Variable == p.KeyVariable:
		return c, fmt.Errorf("%s is not set; set it, or store the key with `opencodex login %s`", c.Variable, c.Name)
	}
	return c, errors.New("--key-env must be the name of a variable that is set, not the key itself") // which is why it is not quoted
}

// Add puts a new provider in doc. It replaces nothing.
func Add(doc *config.Document, name string, entry jsontext.Value) error {
	if providers, _ := doc.Object("providers"); providers.Has(name) {
		return fmt.Errorf("providers.%s cannot be added without replacing something", name)
	}
	object, _ := config.AsObject(entry)
	return doc.EditProvider(name, func(stored *config.Document) { *stored = *object })
}

// PresetNames returns the presets that need nothing but a key.
func PresetNames() (names []string) {
	for _, p := range preset.All() {
		if p.BaseURL != "" && p.ID != config.BuiltinName {
			names = append(names, p.ID)
		}
	}
	return names
}

// Find returns the presets whose key is in the environment, and then Ollama, less those that cfg has under any name.
func Find(cfg *config.Snapshot, getenv func(string) string) (found []Candidate) {
	have := slices.Clone(cfg.Providers)
	offer := func(c Candidate) {
		if !slices.ContainsFunc(have, func(p *config.Provider) bool {
			return p.Name == c.Name || destination.SameOrigin(p.BaseURL, c.BaseURL) && p.AuthMode != config.AuthOAuth
		}) {
			found, have = append(found, c), append(have, c.Provider())
		}
	}
	for _, p := range preset.All() {
		if p.KeyVariable != "" && p.BaseURL != "" && strings.TrimSpace(getenv(p.KeyVariable)) != "" {
			offer(Candidate{Name: p.ID, Adapter: p.Adapter, BaseURL: p.BaseURL, Variable: p.KeyVariable})
		}
	}
	offer(Candidate{Name: Ollama, Adapter: config.AdapterOpenAIChat, BaseURL: ollamaURL(getenv), Guessed: true})
	return found
}

// ollamaURL reads OLLAMA_HOST, which may be a URL, a host, a host and port, or an address to listen on.
func ollamaURL(getenv func(string) string) string {
	host := strings.Trim(getenv("OLLAMA_HOST"), ` "'`)
	bare := !strings.Contains(host, "://")
	if bare {
		host = "http://" + host
	}
	u, err := url.Parse(host)
	if err != nil {
		return host // for the config's rules to refuse
	}
	name, port := u.Hostname(), u.Port()
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name = "localhost"
	}
	if bare || port != "" {
		u.Host = net.JoinHostPort(name, cmp.Or(port, "11434"))
	}
	return strings.TrimSuffix(strings.TrimSuffix(u.String(), "/"), "/v1") + "/v1"
}

// NothingFound says how to give init something to find.
func NothingFound(cfg *config.Snapshot) string {
	var variables []string
	for _, p := range preset.All() {
		if p.KeyVariable != "" && p.BaseURL != "" && cfg.Provider(p.ID) == nil && !slices.Contains(variables, p.KeyVariable) {
			variables = append(variables, p.KeyVariable)
		}
	}
	var lines []string
	for some := range slices.Chunk(variables, 4) {
		lines = append(lines, strings.Join(some, "  "))
	}
	return "there is no provider to add. Start Ollama and pull a model, or set one of these, and run `opencodex init` again:\n\n  " +
		strings.Join(lines, "\n  ") + "\n\nOr store a key:     opencodex login PROVIDER\n" +
		"Or name a service:  opencodex init --provider NAME --base-url URL --key-env VARIABLE"
}

var (
	notForChat = lazy.Regexp(`embed|rerank|moderation|guard|whisper|tts|audio|speech|transcribe|realtime|image|dall-e|sora|veo|ocr|bge-`)
	lesser     = lazy.Regexp(`\b(mini|nano|lite|tiny|small|flash|haiku|preview|exp|free)\b`)
	forCoding  = lazy.Regexp(`sonnet|code|devstral`)
	general    = lazy.Regexp(`gpt|gemini|claude|kimi|glm|deepseek|qwen|grok`)
	dateOrSize = lazy.Regexp(`(\d{4}|\d+b\b).*`)
	number     = lazy.Regexp(`\d+`)
)

// BestModel guesses from names alone which model suits a coding agent: a full-size
// one, made for code or of a known family, in its highest version. It may return "".
func BestModel(ids []string) (best string) {
	var bestRank []int
	for _, id := range ids {
		name := strings.ToLower(id)
		var rank []int
		for _, good := range []bool{!lesser().MatchString(name), forCoding().MatchString(name), general().MatchString(name)} {
			rank = append(rank, map[bool]int{true: 1}[good])
		}
		for _, digits := range number().FindAllString(dateOrSize().ReplaceAllString(name, ""), 2) {
			n, _ := strconv.Atoi(digits) // at most three digits
			rank = append(rank, n)
		}
		if !notForChat().MatchString(name) && slices.Compare(rank, bestRank) > 0 {
			best, bestRank = id, rank
		}
	}
	return best
}
