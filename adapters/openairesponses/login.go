package openairesponses

import (
	"net/http"
	"strings"

	"opencodex/internal/turn"
	"opencodex/internal/upstream"
)

const (
	accountHeader = "Chatgpt-Account-Id"
	liteHeader    = "X-Openai-Internal-Codex-Responses-Lite"
)

var forwardedHeaders = [...]string{
	accountHeader, liteHeader, "Openai-Beta", "Originator", "User-Agent", "Session_id", "Session-Id", "Thread-Id", "X-Client-Request-Id",
	"X-Codex-Beta-Features", "X-Codex-Installation-Id", "X-Codex-Parent-Thread-Id", "X-Codex-Turn-Metadata", "X-Codex-Turn-State",
	"X-Codex-Window-Id", "X-Oai-Attestation", "X-Openai-Subagent", "X-Responsesapi-Include-Timing-Metrics",
}

// forwarded returns the endpoint and headers that carry the caller's login. A
// bearer with no ChatGPT account beside it is some other secret, and stays here.
func (a *Adapter) forwarded(p *turn.Prepared) (*upstream.Endpoint, http.Header, error) {
	if p.Caller.Token == "" || p.Caller.Header.Get(accountHeader) == "" {
		return nil, nil, turn.Errorf(turn.Misconfigured, "model %.100q goes to the built-in openai provider, which needs a ChatGPT login, and this request has none; "+
			"run `codex login`, or add a provider with an API key to config.json and name the model as provider/model", p.Model)
	}
	endpoint := *a.Endpoint
	endpoint.Key = p.Caller.Token
	header := endpoint.Bearer()
	for _, name := range forwardedHeaders {
		if value := p.Caller.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	if !p.Mirror { // the body no longer has the lite shape
		header.Del(liteHeader)
	}
	return &endpoint, header, nil
}

// planHeaders picks the headers that tell Codex of its plan's limits.
func planHeaders(all http.Header) http.Header {
	picked := http.Header{}
	for name, values := range all {
		if strings.HasPrefix(name, "X-Codex-") {
			picked[name] = values
		}
	}
	return picked
}

// loginModels stands in for discovery, which has no caller and so no login.
func loginModels() []turn.ModelInfo {
	var models []turn.ModelInfo
	for _, id := range []string{"gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna", "gpt-5.5", "gpt-5.4", "gpt-5.4-mini"} {
		models = append(models, turn.ModelInfo{ID: id, ContextWindow: 272000})
	}
	return models
}
