package app

import (
	"sync"

	"opencodex/debugring"
	"opencodex/execpolicy"
	"opencodex/internal/config"
	"opencodex/internal/localexec"
	"opencodex/management"
)

// openGate makes the gate for native exec and ties it to the config: a
// revocation stops what is running, and a grant with no sandbox is warned of.
func (a *App) openGate(home string, ring *debugring.Ring, token management.Token) *localexec.Gate {
	gate := localexec.New(localexec.Options{
		Home: home, Live: a.Store.ExecPolicy, Ring: ring, Environ: a.opts.Environ,
		Secrets: func() []string { return append(a.Store.Snapshot().Secrets(a.opts.Getenv), token.Secret()) },
	})
	var (
		mu     sync.Mutex
		warned map[string]bool
	)
	warn := func(cfg *config.Snapshot) {
		mu.Lock()
		defer mu.Unlock()
		on := map[string]bool{}
		for _, p := range cfg.Providers {
			if on[p.Name] = p.ExecPolicy().Mode == execpolicy.On; on[p.Name] && !warned[p.Name] {
				a.opts.Log.Warn().Str("provider", p.Name).
					Msg("native exec is on: this provider's servers, and any local caller, can run anything as you, with no sandbox")
			}
		}
		warned = on
	}
	warn(a.Store.Snapshot())
	a.Store.OnChange(func(cfg *config.Snapshot) {
		gate.Recheck()
		warn(cfg)
	})
	return gate
}
