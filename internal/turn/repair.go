package turn

import "strconv"

// history is a repaired history in the making. Clients resend everything on
// each turn, so one item that a provider refuses would end a conversation for good.
type history struct {
	*Prepared
	out     []Message
	open    int                  // index in out of the model turn that may still grow, or -1
	waiting map[string][]*Result // by the client's id: unanswered calls, oldest first
	recent  map[string]*Result   // by the client's id: answered since the model last spoke
	used    map[string]int       // how often each id on the wire was asked for
}

func (p *Prepared) repair(messages []Message) []Message {
	h := history{
		Prepared: p, out: make([]Message, 0, len(messages)+1), open: -1,
		waiting: map[string][]*Result{}, recent: map[string]*Result{}, used: map[string]int{},
	}
	for _, m := range messages {
		switch m.Role {
		case Assistant:
			h.modelTurn(m.Parts)
		case Results:
			for _, part := range m.Parts {
				h.result(part.Result)
			}
		default:
			h.say(m.Role, h.content(nil, m.Parts))
		}
	}
	for _, results := range h.waiting {
		for _, r := range results {
			h.note("missing-result")
			r.Failed = true
			r.Parts = []Part{Say("No result was recorded for this call. Whether it ran is unknown.")}
		}
	}
	return h.out
}

func (h *history) say(role Role, parts []Part) {
	if len(parts) == 0 {
		return
	}
	if role == System && HasMedia(parts) {
		role = User // no wire takes media from the system
	}
	h.out, h.open = append(h.out, Message{role, parts}), -1
}

// content appends to dst what the wire can carry of parts.
func (h *history) content(dst, parts []Part) []Part {
	for _, part := range parts {
		switch {
		case part.Kind == OpaquePart:
			h.note("opaque-dropped")
		case part.Kind == ImagePart && h.rules.NoImages:
			h.note("image-dropped")
			dst = append(dst, Say("[An image was left out: this model takes none.]"))
		case part.Media != nil || !part.Text.IsZero():
			dst = append(dst, part)
		}
	}
	return dst
}

// modelTurn adds parts to the model's turn. Each call gets its place among the
// results at once, so that whatever comes between call and result lands after both.
func (h *history) modelTurn(parts []Part) {
	for i, part := range parts {
		kept := []Part{{Kind: CallPart}}
		if part.Kind != CallPart {
			if kept = h.content(kept[:0], parts[i:i+1]); len(kept) == 0 {
				continue
			}
		}
		if h.open < 0 {
			h.open, h.out = len(h.out), append(h.out, Message{Role: Assistant})
			h.recent = map[string]*Result{}
		}
		if part.Kind == CallPart {
			kept[0].Call = h.call(part.Call)
		}
		h.out[h.open].Parts = append(h.out[h.open].Parts, kept...)
	}
}

func (h *history) call(c *Call) *Call {
	lowered := h.lowerCall(c)
	lowered.ID = h.uniqueID(c.ID)
	if len(h.out) == h.open+1 {
		h.out = append(h.out, Message{Role: Results})
	}
	result := &Result{CallID: lowered.ID}
	h.out[h.open+1].Parts = append(h.out[h.open+1].Parts, Part{Kind: ResultPart, Result: result})
	h.waiting[c.ID] = append(h.waiting[c.ID], result)
	return lowered
}

// uniqueID depends only on the ids before it, so a longer history keeps the same ids.
func (h *history) uniqueID(id string) string {
	wire := id
	for h.used[wire] > 0 || !Legal(wire, h.rules.MaxCallID) {
		h.note("call-id")
		h.used[wire]++
		wire = "call_" + digest(wire+"\x00"+strconv.Itoa(h.used[wire]), 24)
	}
	h.used[wire]++
	return wire
}

func (h *history) result(r *Result) {
	parts := h.content(nil, r.Parts)
	if len(r.Loaded) > 0 {
		parts = append(parts, h.announce(r.Loaded))
	}
	h.open = -1
	if calls := h.waiting[r.CallID]; len(calls) > 0 {
		nearest := calls[len(calls)-1]
		h.waiting[r.CallID], h.recent[r.CallID] = calls[:len(calls)-1], nearest
		nearest.Parts, nearest.Failed = parts, r.Failed
		return
	}
	if earlier := h.recent[r.CallID]; earlier != nil {
		h.note("results-merged")
		earlier.Parts = append(earlier.Parts, parts...)
		return
	}
	h.note("orphan-result")
	intro := Say("Output of an earlier tool call (" + r.CallID + "):")
	h.say(User, append([]Part{intro}, parts...))
}
