package config

import (
	"fmt"
	"strings"
	"unicode"

	"opencodex/execpolicy"
)

// ExecPolicy returns what the provider may do on this machine. A nil provider,
// and one whose settings leave any doubt, may do nothing.
func (p *Provider) ExecPolicy() execpolicy.Policy {
	switch {
	case p == nil:
		return execpolicy.OffBecause("the provider is not in config.json")
	case p.Problem != nil:
		return execpolicy.OffBecause("the provider's entry in config.json has an error")
	case p.Disabled:
		return execpolicy.OffBecause("the provider is switched off in config.json")
	case p.Adapter != AdapterCursor:
		return execpolicy.Policy{}
	case p.misspeltExecMode():
		return execpolicy.OffBecause("nativeLocalExec is not exactly one of " + strings.Join(execpolicy.ModeNames(), ", "))
	}
	mode := execpolicy.ResolveMode(p.NativeLocalExec, p.UnsafeAllowNativeLocalExec)
	if mode == execpolicy.Off {
		return execpolicy.Policy{}
	}
	for key := range p.entry.All() {
		if isStrayExecKey(key) {
			return execpolicy.OffBecause(fmt.Sprintf("the provider key %.60q is unknown; correct or remove it", key))
		}
	}
	if p.NativeExecSandbox != nil {
		return execpolicy.OffBecause("nativeExecSandbox is set, and this version of opencodex has no sandbox")
	}
	return execpolicy.Policy{Mode: mode, AllowPrivateNetwork: p.AllowPrivateNetwork}
}

func (p *Provider) misspeltExecMode() bool {
	return p.entry.Has("nativeLocalExec") && execpolicy.ResolveMode(p.NativeLocalExec, false).String() != p.NativeLocalExec
}

// isStrayExecKey reports whether key looks like an attempt to limit native exec
// that would otherwise be ignored.
func isStrayExecKey(key string) bool {
	letters := strings.Join(strings.FieldsFunc(strings.ToLower(key), func(r rune) bool { return !unicode.IsLetter(r) }), "")
	return key != "nativeLocalExec" && key != "nativeExecSandbox" &&
		(strings.HasPrefix(letters, "nativeexec") || strings.HasPrefix(letters, "nativelocal"))
}

// ExecPolicy returns the provider's policy as config.json has it now. It reads
// the file rather than the snapshot, which follows a hand edit only after a
// delay and outlives a broken one. It takes no lock.
func (s *Store) ExecPolicy(provider string) execpolicy.Policy {
	doc, _, err := s.read()
	if err != nil {
		return execpolicy.OffBecause("config.json does not load")
	}
	var p *Provider
	if providers, _ := doc.Object("providers"); providers.Has(provider) {
		p = ParseProvider(provider, providers.Get(provider))
	}
	return p.ExecPolicy()
}
