package proxy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"opencodex/internal/access"
	"opencodex/internal/config"
	"opencodex/internal/dialect/responses"
	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// Keys returns the data-plane keys that can be used, resolved. Any change to one changes its ID.
func Keys(cfg *config.Snapshot, getenv func(string) string) (keys []config.ClientKey) {
	add := func(k config.ClientKey) {
		if k.Key != "" {
			k.ID = fmt.Sprintf("%x", sha256.Sum256(jsonx.Marshal(k)))
			keys = append(keys, k)
		}
	}
	add(config.ClientKey{Key: strings.TrimSpace(getenv(access.KeyVariable))})
	for _, k := range cfg.ClientKeys {
		k.Key, _ = config.Expand(k.Key, getenv)
		add(k)
	}
	return keys
}

// subagentHeaders are those that Codex and Claude Code send for a sub-agent only.
var subagentHeaders = []string{"X-Openai-Subagent", "X-Codex-Parent-Thread-Id", "X-Claude-Code-Agent-Id"}

type callerKey struct{}

// guard applies the Host and Origin rules, then asks for a key unless the proxy is bound to loopback.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cfg := s.Config()
		if !(access.Rules{LoopbackBind: s.LoopbackBind, AllowOrigins: cfg.CORSAllowOrigins}).DataPlane(r) {
			refuse(w, http.StatusForbidden, "invalid_request_error", "origin_rejected",
				"this Host or Origin may not use the proxy; a web page's origin must be listed in corsAllowOrigins")
			return
		}
		if access.CORS(w, r) {
			return
		}
		caller := s.identify(r, cfg)
		if caller.KeyID == "" && !s.LoopbackBind {
			jsonx.WriteRaw(w, http.StatusUnauthorized, responses.ErrorBody(turn.Errorf(turn.Unauthorized, "this proxy needs one of its own keys, as a bearer token")))
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	})
}

// identify matches the first credential that r shows against our keys. It takes
// every secret of our own out of r, so that no adapter can pass one on.
func (s *server) identify(r *http.Request, cfg *config.Snapshot) turn.Caller {
	shown := access.Token(r)
	if shown == "" && !strings.HasPrefix(r.URL.Path, "/v1/responses") && r.URL.Path != "/v1/chat/completions" {
		shown = r.Header.Get("X-Api-Key")
	}
	r.Header.Del(access.KeyHeader)
	caller := turn.Caller{Token: access.Token(r), Header: r.Header, NoNativeExec: len(r.Header.Values(turn.NativeExecHeader)) > 0}
	caller.Subagent = slices.ContainsFunc(subagentHeaders, func(name string) bool { return len(r.Header.Values(name)) > 0 })
	ours := access.TokenEqual(caller.Token, s.AdminToken)
	for _, k := range Keys(cfg, s.Getenv) {
		ours = access.TokenEqual(caller.Token, k.Key) || ours
		if access.TokenEqual(shown, k.Key) {
			caller.KeyID, caller.Providers, caller.Models = k.ID, k.AllowedProviders, k.AllowedModels
		}
	}
	if ours {
		caller.Token = ""
		r.Header.Del("Authorization")
	}
	return caller
}

// revoked reports whether the key that a long-lived connection showed has since been changed or removed.
func (s *server) revoked(caller turn.Caller) bool {
	return caller.KeyID != "" && !slices.ContainsFunc(Keys(s.Config(), s.Getenv), func(k config.ClientKey) bool { return k.ID == caller.KeyID })
}

// callerOf returns who the guard found the caller to be.
func callerOf(r *http.Request) turn.Caller {
	caller, _ := r.Context().Value(callerKey{}).(turn.Caller)
	return caller
}
