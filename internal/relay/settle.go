package relay

import (
	"strings"
	"unicode"

	"opencodex/internal/turn"
)

// settled makes an answer safe for any client. It has exactly one ending. Each call
// gets an id that is new to the conversation, since some servers restart theirs on
// every turn, and missing usage is estimated, since clients compact by it.
func settled(req *turn.Request, events turn.Stream) turn.Stream {
	taken, input := callIDs(req), req.EstimateTokens() // now, since req may be shed
	return func(yield func(turn.Event, error) bool) {
		output := 0
		for ev, err := range events {
			output += ev.Text.Len()
			switch ev.Kind {
			case turn.ToolCall:
				if id := ev.Call.ID; id == "" || taken[id] || strings.ContainsFunc(id, unicode.IsControl) {
					ev.Call.ID = turn.NewID("call")
				}
				taken[ev.Call.ID] = true
				output += len(ev.Call.Name) + len(ev.Call.Args)
			case turn.Finish:
				u := &ev.End.Usage
				if u.Input <= 0 {
					u.Input, u.Estimated = input, true
				}
				if u.Output <= 0 && output > 0 {
					u.Output, u.Estimated = turn.Tokens(output), true
				}
			default:
			}
			if !yield(ev, err) || err != nil || ev.Kind == turn.Finish {
				return
			}
		}
		yield(turn.Event{}, turn.Unfinished())
	}
}

func callIDs(req *turn.Request) map[string]bool {
	ids := map[string]bool{}
	for _, m := range req.Messages {
		for _, part := range m.Parts {
			if part.Call != nil {
				ids[part.Call.ID] = true
			} else if part.Result != nil {
				ids[part.Result.CallID] = true
			}
		}
	}
	return ids
}
