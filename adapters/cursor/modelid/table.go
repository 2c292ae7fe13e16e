package modelid

import (
	"slices"
	"strings"
)

// A thinking says where "-thinking" stands in a wire id, for the models that have such a form.
type thinking uint8

const (
	never thinking = iota
	afterEffort
	beforeEffort
)

// A speed says how a model's fast variant is asked for.
type speed uint8

const (
	oneSpeed speed = iota
	bySuffix
	byParameter
)

// A family is what some base ids have in common.
type family struct {
	bases    []string
	tiers    []string // from least to most
	window   int
	prefix   string // of the wire id
	thinking thinking
	fast     speed
	// plainFast, if set, lists the only tiers that are fast without thinking.
	plainFast []string
}

const (
	unknownWindow = 128_000
	million       = 1_000_000
	mebi          = 1 << 20
)

var (
	words    = strings.Fields
	toHigh   = words("low medium high")
	toXHigh  = words("low medium high xhigh")
	toMax    = words("low medium high xhigh max")
	routers  = words("auto auto-cost auto-balance auto-intelligence")
	families = []family{
		{bases: words("composer-1 composer-2.5 composer-2.5-fast claude-4.5-haiku gemini-3.5-flash"), window: 200_000},
		{bases: words("claude-4.5-opus"), tiers: words("high"), thinking: afterEffort, window: 200_000},
		{bases: words("claude-4.6-opus"), tiers: words("high max"), thinking: afterEffort, window: million},
		{bases: words("claude-4.6-sonnet"), tiers: words("medium"), thinking: afterEffort, window: million},
		{bases: words("claude-4.5-sonnet claude-4-sonnet"), thinking: afterEffort, window: 200_000},
		{bases: words("claude-4-sonnet-1m"), window: million},
		{bases: words("claude-fable-5 claude-fable-5-1 claude-sonnet-5"), tiers: toMax, thinking: beforeEffort, window: million},
		{bases: words("claude-opus-4-7 claude-opus-4-8"), tiers: toMax, thinking: beforeEffort, fast: bySuffix, window: million},
		{bases: words("claude-opus-5 claude-opus-5-5"), tiers: toMax, thinking: beforeEffort, fast: bySuffix, plainFast: toHigh, window: million},
		{bases: words("glm-5.2"), tiers: words("high max"), window: million},
		{bases: words("glm-5.3 kimi-k3"), tiers: words("low high max"), window: million},
		{bases: words("kimi-k2.7-code"), window: 262_144},
		{bases: words("gemini-2.5-flash gemini-3-flash gemini-3-pro gemini-3.1-pro"), window: mebi},
		{bases: words("gemini-3.6-flash"), tiers: words("minimal low medium high"), window: mebi},
		{bases: words("gemini-3.7-flash gemini-3.8-flash"), tiers: toHigh, window: mebi},
		{bases: words("muse-spark-1.3"), tiers: words("minimal low medium high xhigh"), window: mebi},
		{bases: words("grok-4.5"), tiers: toHigh, prefix: "cursor-", fast: byParameter, window: 500_000},
		{bases: words("grok-4.6"), tiers: toXHigh, prefix: "cursor-", fast: byParameter, window: 500_000},
		{bases: words("gpt-5-codex gpt-5-mini gpt-5-fast gpt-5.1-codex"), window: 272_000},
		{bases: words("gpt-5.1 gpt-5.1-codex-mini"), tiers: words("low high"), window: 272_000},
		{bases: words("gpt-5.1-codex-max gpt-5.4 gpt-5.4-mini gpt-5.4-nano"), tiers: toXHigh, window: 272_000},
		{bases: words("gpt-5.2 gpt-5.2-codex gpt-5.3-codex"), tiers: words("low high xhigh"), window: 272_000},
		{bases: words("gpt-5.5"), tiers: toHigh, window: 272_000},
		{bases: words("gpt-5.5-extra"), tiers: words("high"), window: 200_000},
		{bases: words("gpt-5.6-sol gpt-5.6-terra gpt-5.6-luna"), tiers: toMax, window: million},
	}
)

// familyOf returns nil for a base that is not in the table.
func familyOf(base string) *family {
	for i := range families {
		if slices.Contains(families[i].bases, base) {
			return &families[i]
		}
	}
	return nil
}

func native(base string) bool { return base == "default" || strings.HasPrefix(base, "composer-") }

func takesImages(base string) bool { return !native(base) && !strings.HasPrefix(base, "glm-") }
