package debugring

import (
	"cmp"
	"strconv"
	"strings"
)

// Switches are the debug settings. Debug turns the ring on; the others are
// kept and reported for scripts that set them.
type Switches struct {
	Debug     bool `json:"debug"`
	Usage     bool `json:"usage"`
	Injection bool `json:"injection"`
	Claude    bool `json:"claude"`
}

// An Override sets switches at run time. A nil field has no opinion.
type Override struct {
	Debug     *bool `json:"debug,omitzero"`
	Usage     *bool `json:"usage,omitzero"`
	Injection *bool `json:"injection,omitzero"`
	Claude    *bool `json:"claude,omitzero"`
}

// State is the switches in force and where they come from.
type State struct {
	Enabled   bool     `json:"enabled"`
	Usage     bool     `json:"usage"`
	Injection bool     `json:"injection"`
	Claude    bool     `json:"claude"`
	Override  Override `json:"runtimeOverride"`
	Env       Switches `json:"env"`
}

func readSwitches(getenv func(string) string) Switches {
	set := func(name string) bool {
		on, _ := strconv.ParseBool(strings.TrimSpace(getenv(name))) // anything else is off
		return on
	}
	return Switches{
		Debug:     set("OCX_DEBUG") || set("OCX_DEBUG_FRAMES"),
		Usage:     set("OPENCODEX_USAGE_DEBUG"),
		Injection: set("OCX_INJECTION_DEBUG"),
		Claude:    set("OCX_CLAUDE_DEBUG"),
	}
}

// State returns the current switches.
func (r *Ring) State() State { return r.Set(Override{}, false) }

// Set lays change over the earlier overrides, or with reset over the
// environment alone, and returns the result. Recorded lines stay.
func (r *Ring) Set(change Override, reset bool) State {
	if r == nil {
		return State{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if reset {
		r.override = Override{}
	}
	o := Override{
		Debug:     cmp.Or(change.Debug, r.override.Debug),
		Usage:     cmp.Or(change.Usage, r.override.Usage),
		Injection: cmp.Or(change.Injection, r.override.Injection),
		Claude:    cmp.Or(change.Claude, r.override.Claude),
	}
	state := State{
		Enabled:   *cmp.Or(o.Debug, &r.env.Debug),
		Usage:     *cmp.Or(o.Usage, &r.env.Usage),
		Injection: *cmp.Or(o.Injection, &r.env.Injection),
		Claude:    *cmp.Or(o.Claude, &r.env.Claude),
		Override:  o,
		Env:       r.env,
	}
	r.override = o
	r.on.Store(state.Enabled)
	return state
}
