package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/config"
	"opencodex/internal/destination"
	"opencodex/internal/jsonx"
	"opencodex/internal/preset"
)

const ollama = "ollama"

// A candidate is a provider that init may add.
type candidate struct {
	name, adapter, baseURL string
	variable               string // holds the key, if it needs one
	guessed                bool   // it counts as found only if it lists models
}

func (c candidate) String() string {
	if c.variable == "" {
		return fmt.Sprintf("%s (%s)", c.name, c.baseURL)
	}
	return fmt.Sprintf("%s (%s, key from $%s)", c.name, c.baseURL, c.variable)
}

// entry is the candidate as config.json has it. A local address is allowed, since only the user can have named it.
func (c candidate) entry() jsontext.Value {
	var entry config.Document
	entry.Set("adapter", jsonx.Marshal(c.adapter))
	entry.Set("baseUrl", jsonx.Marshal(c.baseURL))
	if c.variable != "" {
		entry.Set("apiKey", jsonx.Marshal("${"+c.variable+"}"))
	}
	if errors.Is(config.ParseProvider(c.name, entry.JSON()).Problem, destination.ErrPrivate) {
		entry.Set("allowPrivateNetwork", jsonx.Marshal(true))
	}
	return entry.JSON()
}

func (c candidate) provider() *config.Provider { return config.ParseProvider(c.name, c.entry()) }

// complete fills in what the flags leave out.
func (c candidate) complete(getenv func(string) string) (candidate, error) {
	p, _ := preset.Find(c.name)
	if c.name == ollama {
		p.BaseURL = ollamaURL(getenv)
	}
	c.adapter, c.baseURL = cmp.Or(c.adapter, p.Adapter, config.AdapterOpenAIChat), cmp.Or(strings.TrimSpace(c.baseURL), p.BaseURL)
	c.variable = cmp.Or(strings.Trim(c.variable, "${} "), p.KeyVariable)
	key, variable := config.Expand("${"+c.variable+"}", getenv)
	switch {
	case c.name == config.BuiltinName:
		return c, errors.New("the name openai is for the ChatGPT login; for an API key use --provider openai-apikey")
	case c.baseURL == "":
		return c, fmt.Errorf("%s needs --base-url; the presets are: %s", c.name, strings.Join(presetNames(), ", "))
	case c.variable == "", variable != "" && key != "":
		return c, nil
	case c.variable == p.KeyVariable:
		return c, fmt.Errorf("%s is not set; set it, or store the key with `opencodex login %s`", c.variable, c.name)
	}
	return c, errors.New("--key-env must be the name of a variable that is set, not the key itself") // which is why it is not quoted
}

func presetNames() (names []string) {
	for _, p := range preset.All() {
		if p.BaseURL != "" && p.ID != config.BuiltinName {
			names = append(names, p.ID)
		}
	}
	return names
}

// findCandidates returns the presets whose key is in the environment, and then Ollama, less those that cfg has under any name.
func findCandidates(cfg *config.Snapshot, getenv func(string) string) (found []candidate) {
	have := slices.Clone(cfg.Providers)
	offer := func(c candidate) {
		if !slices.ContainsFunc(have, func(p *config.Provider) bool {
			return p.Name == c.name || destination.SameOrigin(p.BaseURL, c.baseURL) && p.AuthMode != config.AuthOAuth
		}) {
			found, have = append(found, c), append(have, c.provider())
		}
	}
	for _, p := range preset.All() {
		if p.KeyVariable != "" && p.BaseURL != "" && strings.TrimSpace(getenv(p.KeyVariable)) != "" {
			offer(candidate{name: p.ID, adapter: p.Adapter, baseURL: p.BaseURL, variable: p.KeyVariable})
		}
	}
	offer(candidate{name: ollama, adapter: config.AdapterOpenAIChat, baseURL: ollamaURL(getenv), guessed: true})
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

func nothingFound(cfg *config.Snapshot) string {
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
	notForChat = regexp.MustCompile(`embed|rerank|moderation|guard|whisper|tts|audio|speech|transcribe|realtime|image|dall-e|sora|veo|ocr|bge-`)
	lesser     = regexp.MustCompile(`\b(mini|nano|lite|tiny|small|flash|haiku|preview|exp|free)\b`)
	forCoding  = regexp.MustCompile(`sonnet|code|devstral`)
	general    = regexp.MustCompile(`gpt|gemini|claude|kimi|glm|deepseek|qwen|grok`)
	dateOrSize = regexp.MustCompile(`(\d{4}|\d+b\b).*`)
	number     = regexp.MustCompile(`\d+`)
)

// bestModel guesses from names alone which model suits a coding agent: a full-size
// one, made for code or of a known family, in its highest version. It may return "".
func bestModel(ids []string) (best string) {
	var bestRank []int
	for _, id := range ids {
		name := strings.ToLower(id)
		var rank []int
		for _, good := range []bool{!lesser.MatchString(name), forCoding.MatchString(name), general.MatchString(name)} {
			rank = append(rank, map[bool]int{true: 1}[good])
		}
		for _, digits := range number.FindAllString(dateOrSize.ReplaceAllString(name, ""), 2) {
			n, _ := strconv.Atoi(digits) // at most three digits
			rank = append(rank, n)
		}
		if !notForChat.MatchString(name) && slices.Compare(rank, bestRank) > 0 {
			best, bestRank = id, rank
		}
	}
	return best
}
