package anthropic

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"opencodex/internal/lazy"
	"opencodex/internal/turn"
)

// A family is what a group of models accepts.
type family struct {
	ids              func() *regexp.Regexp
	budget, adaptive bool // the forms of thinking
	alwaysThinks     bool
	noXHigh          bool
	maxOutput        int // 0 if unknown
}

// families is searched in order. A version's minor number is told from a date by its length.
var families = []family{
	{ids: lazy.Regexp(`fable`), adaptive: true, alwaysThinks: true},
	{ids: lazy.Regexp(`(opus|sonnet)-4[-.]6\b`), budget: true, adaptive: true, noXHigh: true},
	{ids: lazy.Regexp(`(opus|sonnet)-(4[-.][7-9]|[5-9]|[1-9][0-9])\b`), adaptive: true},
	{ids: lazy.Regexp(`(opus|sonnet|haiku)-4[-.]5\b|sonnet-4\b`), budget: true, maxOutput: 64000},
	{ids: lazy.Regexp(`opus-4\b`), budget: true, maxOutput: 32000},
}

func familyOf(model string) family {
	for _, f := range families {
		if f.ids().MatchString(model) {
			return f
		}
	}
	return family{budget: true}
}

const (
	minBudget    = 1024
	answerTokens = 8192 // beside the thinking, when nobody sets a limit
)

// The values of thinking.type.
const (
	enabled  = "enabled"
	adaptive = "adaptive"
	disabled = "disabled"
)

// A plan holds the settings that limit one another.
type plan struct {
	thinking  string // its type; empty leaves it to the model
	budget    int
	effort    turn.Effort
	maxTokens int
	choice    turn.ChoiceMode
	sampling  bool // temperature and its like may be sent
}

func (pl plan) thinks() bool { return pl.thinking == enabled || pl.thinking == adaptive }

// newPlan fits the settings to the model. History is what will be sent, and own the client's thinking object.
func newPlan(p *turn.Prepared, history []turn.Message, own, output gjson.Result) plan {
	f, asked := familyOf(p.Model), own.Get("type").Str
	pl := plan{choice: p.ToolChoice.Mode}
	rank := p.Effort.Rank()
	if rank < 0 {
		rank = turn.EffortMedium.Rank()
	}
	switch {
	case p.Effort == turn.EffortNone || p.Effort == disabled:
		pl.thinking = disabled
	case p.Effort == "" || p.Source != nil && asked == "":
	case f.adaptive && (!f.budget || asked != enabled):
		pl.thinking = adaptive
	default:
		pl.thinking = enabled
	}
	if pl.thinks() {
		pl.budget = max(minBudget, cmp.Or(int(own.Get("budget_tokens").Int()), [...]int{0, 1024, 4096, 8192, 16384, 24576, 32000}[rank]))
	}
	pl.maxTokens = cmp.Or(p.MaxOutputTokens, answerTokens+pl.budget)
	pl.maxTokens = min(pl.maxTokens, cmp.Or(f.maxOutput, pl.maxTokens))
	if pl.budget >= pl.maxTokens {
		pl.budget = max(minBudget, pl.maxTokens/2)
	}
	if f.adaptive && p.Effort.Rank() > 0 && (pl.thinking == adaptive || output.Get("effort").Exists()) {
		offered := []string{"low", "medium", "high", "max", "xhigh"}
		if f.noXHigh {
			offered = offered[:len(offered)-1]
		}
		pl.effort = p.Effort.Standard().Within(offered)
	}

	forced := pl.choice == turn.ChooseRequired || pl.choice == turn.ChooseNamed
	switch {
	case f.alwaysThinks:
		if forced {
			pl.choice = turn.ChooseAuto
		}
		if pl.thinking == disabled {
			pl.thinking, pl.effort = "", turn.EffortLow
		}
	case forced && (pl.thinks() || !f.budget), pl.thinking == enabled && (pl.budget >= pl.maxTokens || inUnsignedLoop(history)):
		pl.thinking = disabled
	}
	pl.sampling = f.budget && !pl.thinks()
	return pl
}

// inUnsignedLoop reports whether the model is amid calls that it began without thinking that can be replayed.
func inUnsignedLoop(history []turn.Message) bool {
	for i, m := range slices.Backward(history) {
		if m.Role != turn.Assistant {
			continue
		}
		if !turn.Has(m.Parts, turn.CallPart) {
			return false
		}
		for i >= 2 && history[i-1].Role == turn.Results {
			i -= 2
		}
		return history[i].Parts[0].Kind != turn.ReasoningPart
	}
	return false
}

// A seal's payload is one of these letters, then the provider's own value.
const (
	signedMark   = "s" // a thinking block's signature
	redactedMark = "r" // a redacted_thinking block's data
)

// open returns the payload of reasoning that this provider may have signed, or "".
func (w *encoder) open(part turn.Part) string {
	switch payload, ok := w.seals.Open(part.Seal); {
	case !ok || !turn.Bare(part.Seal):
		return payload
	case gjson.GetBytes(part.Raw, "type").Str == "redacted_thinking":
		return redactedMark + part.Seal
	}
	return signedMark + part.Seal
}
