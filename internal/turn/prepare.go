package turn

import "slices"

// Rules say what a wire accepts.
type Rules struct {
	// Dialect is the client dialect that is this same wire, if there is one.
	Dialect Dialect
	// LowerTools is for a server of that dialect that takes only plain functions.
	LowerTools bool
	MaxCallID  int // the longest call id
	// ShortCallIDs makes every call id exactly nine letters and digits.
	ShortCallIDs bool
	// LetterFirst keeps tool names from starting with a digit or a hyphen.
	LetterFirst bool
	NoImages    bool
}

// Prepared is a request that a wire accepts:
//
//   - One model turn is one Assistant message. If it has calls, the next
//     message is a Results message with one result for each, in their order.
//     No other message holds a call or a result.
//   - Every tool and call is a Function with no namespace, a name of at most
//     64 of [A-Za-z0-9_-], and an object for its schema or arguments.
//   - Call ids are of those characters and unique.
//   - No text part or message is empty, and there are no opaque parts.
//   - There is a ToolChoice only if there are tools.
//   - Source is set only if the client speaks the wire's dialect.
type Prepared struct {
	Request
	// Mirror says that the client speaks the wire's dialect and its tools need no
	// change. Tools and calls then keep their kind and namespace, and opaque parts
	// and Raw stay, so events can go back as they are. Otherwise no Raw is set.
	Mirror bool
	// Repairs names each kind of change that was needed, for debug frames.
	Repairs []string
	// Listed is how many of Tools the request listed; searches loaded the rest.
	Listed int

	rules    Rules
	aliases  map[ToolName]string
	declared map[string]*Tool // by alias; nil for a name that only the history knows
}

// Prepare fits req to a wire. It leaves req as it was.
func Prepare(req *Request, rules Rules) *Prepared {
	p := &Prepared{Request: *req, rules: rules, aliases: map[ToolName]string{}, declared: map[string]*Tool{}}
	if req.Dialect != rules.Dialect {
		p.Source = nil
	}
	p.Mirror = p.Source != nil && !rules.LowerTools && !slices.ContainsFunc(req.Tools, func(t Tool) bool {
		return t.Kind != Hosted && !Legal(t.Name, maxToolName)
	})
	if !p.Mirror {
		p.lowerTools(req)
	}
	p.Messages = p.repair(req.Messages)
	if _, rest := p.Leading(); len(rest) == 0 && !p.Mirror {
		p.Messages = append(p.Messages, Message{Role: User, Parts: []Part{Say("Go on.")}}) // instructions alone are refused
	}
	return p
}

// Declared returns the client's own declaration of a prepared tool, or nil.
func (p *Prepared) Declared(name string) *Tool { return p.declared[name] }

func (p *Prepared) note(repair string) {
	if !slices.Contains(p.Repairs, repair) {
		p.Repairs = append(p.Repairs, repair)
	}
}

// Leading splits the system messages that open the history from the rest.
func (p *Prepared) Leading() (system []Part, rest []Message) {
	rest = p.Messages
	for len(rest) > 0 && rest[0].Role == System {
		system, rest = append(system, rest[0].Parts...), rest[1:]
	}
	return system, rest
}
