package cursor

import (
	"slices"
	"strings"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// What Cursor accepts as the prompt of an external model.
const (
	maxRoots     = 192
	maxRootBytes = 512 << 10

	minShare     = 1 << 10
	maxShortArgs = 2 << 10
	cutMarker    = "\n[The rest was cut to fit.]"
)

type room struct{ roots, bytes int }

// take makes room for all the entries, or for none.
func (r *room) take(entries ...entry) bool {
	left := room{r.roots - len(entries), r.bytes}
	for i := 0; i < len(entries) && left.roots >= 0 && left.bytes >= 0; i++ {
		left.bytes -= entries[i].rootSize()
	}
	if left.roots < 0 || left.bytes < 0 {
		return false
	}
	*r = left
	return true
}

// fitted returns what fits of the history beside the system roots. It keeps, in
// this order: the results that the model has yet to see, with the message that
// led to them; that turn's other steps, newest first; whole earlier turns, newest first.
func fitted(system, history []entry) ([]entry, error) {
	tooLarge := &turn.Error{
		Kind: turn.Invalid, Code: "cursor_root_envelope_limit",
		Message: "the instructions and the current step exceed the 512 KiB that Cursor takes for this model",
	}
	left := room{maxRoots, maxRootBytes}
	if !left.take(system...) {
		return nil, tooLarge
	}
	if len(history) == 0 {
		return nil, nil
	}
	lead, unseen := turnStart(history), len(history)
	for history[unseen-1].trailing {
		unseen--
	}
	if !left.take(history[lead : lead+1]...) {
		if unseen < len(history) {
			return nil, tooLarge
		}
		return nil, nil
	}
	results := shared(history[unseen:], left)
	if len(results) == 0 && unseen < len(history) || !left.take(results...) {
		return nil, tooLarge
	}
	steps := unseen
	for steps > lead+1 && left.take(history[steps-1:steps]...) {
		steps--
	}
	first := lead
	for steps == lead+1 && first > 0 && left.take(history[turnStart(history[:first]):first]...) {
		first = turnStart(history[:first])
	}
	return slices.Concat(history[first:lead+1], history[steps:unseen], results), nil
}

// turnStart is the index of the user's last message. A client's notes count as steps of its turn.
func turnStart(history []entry) int {
	i := len(history) - 1
	for i > 0 && (!history[i].opensTurn || history[i].note) {
		i--
	}
	return i
}

// shared cuts results to equal shares of the room, leaving the small ones
// whole, and drops the oldest only when a share would be useless.
func shared(results []entry, left room) []entry {
	if trial := left; trial.take(results...) {
		return results
	}
	results = slices.Clone(results[max(0, len(results)-min(left.roots, left.bytes/minShare)):])
	smallestFirst := make([]*entry, len(results))
	for i := range results {
		smallestFirst[i] = &results[i]
	}
	slices.SortStableFunc(smallestFirst, func(a, b *entry) int { return a.text.Len() - b.text.Len() })
	for i, e := range smallestFirst {
		left.bytes -= e.cutTo(left.bytes / (len(results) - i))
	}
	return results
}

// cutTo shortens the entry until its root is at most limit bytes, and returns that root's size.
func (e *entry) cutTo(limit int) int {
	size := e.rootSize()
	if size > limit && e.result != nil && len(e.result.args) > maxShortArgs {
		short := *e.result
		short.quotedArgs = jsonx.Quote(strings.ToValidUTF8(short.args[:maxShortArgs], "") + "…")
		e.text = short.text()
		size = e.rootSize()
	}
	if size <= limit {
		return size
	}
	for text := e.text.String(); size > limit && text != ""; size = e.rootSize() {
		text = strings.ToValidUTF8(text[:max(0, len(text)*limit/size-len(cutMarker))], "")
		e.text = jsonx.Quote(text + cutMarker)
	}
	return size
}
