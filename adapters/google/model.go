package google

import (
	"strings"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// A model is an id, which tells the generation. One that tells nothing is taken for the newest.
type model string

func (m model) is(prefix string) bool { return strings.HasPrefix(string(m), prefix) }

// early reports whether the model is older than Gemini 3. It then takes no
// media in a tool's result, and no JSON answer beside tools.
func (m model) early() bool { return m.is("gemini-1") || m.is("gemini-2") || m.is("gemma") }

// thinking writes the effort as the nearest that the model takes.
func (m model) thinking(w *jsonx.Writer, effort turn.Effort) {
	if effort == "" || m.early() && (!m.is("gemini-2.5") || effort.Rank() < 0) {
		return
	}
	w.Key("thinkingConfig").Object(func() {
		if effort != turn.EffortNone {
			w.Key("includeThoughts").Bool(true)
		}
		if m.early() {
			w.Key("thinkingBudget").Int(m.budget(effort))
		} else {
			w.Key("thinkingLevel").Str(string(effort.Within(m.levels())))
		}
	})
}

func (m model) flash() bool { return strings.Contains(string(m), "flash") }

func (m model) budget(effort turn.Effort) int {
	budget := [...]int{0, 512, 2048, 8192, 24576, 32768, 32768}[effort.Rank()]
	if m.flash() {
		return min(budget, 24576)
	}
	return max(budget, 128) // Pro cannot stop thinking
}

func (m model) levels() []string {
	switch {
	case m.flash():
		return []string{"minimal", "low", "medium", "high"}
	case m.is("gemini-3-pro"):
		return []string{"low", "high"}
	}
	return []string{"low", "medium", "high"}
}
