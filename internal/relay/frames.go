package relay

import (
	"opencodex/debugring"
	"opencodex/internal/turn"
)

// framed records an attempt in the debug ring: kinds and counts, never content.
// A run of deltas is one frame, so that a long answer does not flush the ring.
func framed(ring *debugring.Ring, at *Attempt, events turn.Stream) turn.Stream {
	if !ring.On() {
		return events
	}
	return func(yield func(turn.Event, error) bool) {
		ring.Frame(at.Adapter, "route", debugring.Str("provider", at.Provider.Name), debugring.Str("model", at.Model.ID))
		var kind turn.EventKind
		count := 0
		endRun := func() {
			if count > 0 {
				ring.Frame(at.Adapter, "event", debugring.Str("kind", kind.String()), debugring.Int("count", count))
			}
			count = 0
		}
		defer endRun()
		for ev, err := range events {
			switch {
			case err != nil:
				endRun()
				e := turn.AsError(err)
				ring.Frame(at.Adapter, "error", debugring.Str("kind", string(e.Kind)), debugring.Int("status", e.HTTPStatus()))
			case ev.Kind == turn.Finish:
				endRun()
				u := ev.End.Usage
				ring.Frame(at.Adapter, "finish", debugring.Str("reason", string(ev.End.Reason)), debugring.Int("inputTokens", u.Input),
					debugring.Int("cachedTokens", u.CacheRead), debugring.Int("outputTokens", u.Output), debugring.Bool("estimated", u.Estimated))
			case ev.Kind.Output():
				if ev.Kind != kind {
					endRun()
				}
				kind, count = ev.Kind, count+1
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}
