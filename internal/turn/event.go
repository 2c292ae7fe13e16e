package turn

import (
	"context"
	"iter"

	"opencodex/internal/jsonx"
)

// A Stream ends with exactly one Finish event or one error.
// Leaving the loop early releases the upstream connection.
type Stream = iter.Seq2[Event, error]

// A Streamer answers requests: an adapter with one attempt, the relay with as many as it takes.
type Streamer interface {
	Stream(ctx context.Context, req *Request) Stream
}

// An EventKind says which fields of an Event are set.
type EventKind uint8

// The kinds of event, with their fields.
const (
	// Pause says that the source is about to wait, so whatever is buffered must go out now.
	Pause          EventKind = iota
	TextDelta                // Text
	ReasoningDelta           // Text
	ToolCall                 // Call, always whole: a client runs a call the moment it has it
	Summary                  // Text, the answer to Request.Compact
	Finish                   // End
)

func (k EventKind) String() string {
	return [...]string{"pause", "text", "reasoning", "call", "summary", "finish"}[k]
}

// An Event is one step of a model's answer.
type Event struct {
	Kind EventKind
	Text jsonx.Text
	Call *Call
	End  *End
}

// A StopReason says why a model stopped.
type StopReason string

// The reasons. A failure is none of them: it is an error.
const (
	Done     StopReason = "done"
	CutOff   StopReason = "length"
	Filtered StopReason = "filtered"
)

// End closes an answer.
type End struct {
	Reason StopReason
	Usage  Usage
}

// Usage counts tokens. Input includes the cached ones, and Output the reasoning.
type Usage struct {
	Input, CacheRead, CacheWrite int
	Output, Reasoning            int
	Estimated                    bool
}

// Total is the size of the context after the turn.
func (u Usage) Total() int { return u.Input + u.Output }

// Fail is the stream that only fails.
func Fail(err error) Stream {
	return func(yield func(Event, error) bool) { yield(Event{}, err) }
}

// Complete turns a source that just stops into an error, and ends one that goes on after its end.
func Complete(events Stream) Stream {
	return func(yield func(Event, error) bool) {
		for ev, err := range events {
			if !yield(ev, err) || err != nil || ev.Kind == Finish {
				return
			}
		}
		yield(Event{}, Errorf(Broken, "the provider's stream ended before the answer was finished"))
	}
}

// A Reply is a whole answer.
type Reply struct {
	Parts []Part
	End
}

// Collect gathers a stream into a Reply.
func Collect(events Stream) (*Reply, error) {
	var (
		reply Reply
		run   jsonx.TextBuilder
		last  EventKind
	)
	for ev, err := range Complete(events) {
		if err != nil {
			return nil, err
		}
		switch ev.Kind {
		case Pause:
			continue
		case TextDelta, ReasoningDelta, Summary:
			if ev.Kind != last {
				kind := TextPart
				if ev.Kind == ReasoningDelta {
					kind = ReasoningPart
				}
				reply.Parts = append(reply.Parts, Part{Kind: kind})
				run.Reset()
			}
			run.Add(ev.Text)
			reply.Parts[len(reply.Parts)-1].Text = run.Text()
		case ToolCall:
			reply.Parts = append(reply.Parts, Part{Kind: CallPart, Call: ev.Call})
		case Finish:
			reply.End = *ev.End
		}
		last = ev.Kind
	}
	return &reply, nil
}
