package cursor

import (
	"cmp"
	"slices"
	"time"

	"opencodex/adapters/cursor/agentpb"
)

// A pendingCall is a use of a client's tool, as far as it has been announced.
type pendingCall struct {
	id       string
	tool     *tool
	encoded  map[string][]byte
	argsText string
	done     bool
	place    int      // in the order of asking
	job      *execJob // if it is a handed-over exec, which has no tool and no arguments
}

// arguments prefers the map to the text. It reports false if the text is cut short.
func (c *pendingCall) arguments() (arguments, bool) {
	if len(c.encoded) > 0 || c.argsText == "" {
		return decodeArguments(c.encoded), true
	}
	return parseArguments(c.argsText)
}

// callSet merges the two channels on which a call shows up: updates, which are for display, and exec requests.
type callSet struct {
	all    []*pendingCall
	byID   map[string]*pendingCall
	open   int
	places int
	bytes  int       // roughly, of all that is kept
	last   time.Time // when a call was last completed
}

func isOurs(args *agentpb.McpArgs) bool { return args.GetProviderIdentifier() == toolProvider }

func toolNameOf(args *agentpb.McpArgs) string { return cmp.Or(args.GetToolName(), args.GetName()) }

// note records what a frame says of a call. It returns nil for one that is not to a tool on offer.
func (s *callSet) note(tools *toolset, id string, args *agentpb.McpArgs) *pendingCall {
	var t *tool
	if isOurs(args) && !args.GetSmartModeApprovalOnly() {
		t = tools.find(toolNameOf(args))
	}
	c := cmp.Or(s.byID[id], s.byID[args.GetToolCallId()])
	if c == nil {
		if t == nil {
			return nil
		}
		c = &pendingCall{id: cmp.Or(id, args.GetToolCallId()), tool: t, place: s.nextPlace()}
		s.all, s.open, s.bytes = append(s.all, c), s.open+1, s.bytes+entryBytes
	}
	for _, key := range []string{id, args.GetToolCallId()} {
		if key != "" && s.byID[key] != c {
			s.byID[key], s.bytes = c, s.bytes+entryBytes+len(key)
		}
	}
	if len(args.GetArgs()) > 0 {
		s.bytes += weight(args.GetArgs()) - weight(c.encoded)
		c.encoded = args.GetArgs()
	}
	return c
}

func (s *callSet) nextPlace() int {
	s.places++
	return s.places
}

// adopt takes the call of a finished exec, if that was handed over. Execs finish in any order, and calls keep that of asking.
func (s *callSet) adopt(job *execJob) {
	if job.handed == nil || job.aborted {
		return
	}
	at, _ := slices.BinarySearchFunc(s.all, job.place, func(c *pendingCall, place int) int { return c.place - place })
	s.all = slices.Insert(s.all, at, &pendingCall{done: true, place: job.place, job: job})
	s.bytes, s.last = s.bytes+entryBytes+len(job.handed.Args), time.Now()
}

// withdraw drops the call of a handed-over exec that Cursor has aborted.
func (s *callSet) withdraw(execID uint32) {
	s.all = slices.DeleteFunc(s.all, func(c *pendingCall) bool { return c.job != nil && c.job.id == execID })
}

// entryBytes stands for what it costs to keep an item, apart from its text.
const entryBytes = 64

func weight(encoded map[string][]byte) (bytes int) {
	for key, value := range encoded {
		bytes += entryBytes + len(key) + len(value)
	}
	return bytes
}

// progress takes a started or partial update, whose text is cumulative.
func (s *callSet) progress(tools *toolset, id string, call *agentpb.ToolCall, argsText string) {
	if c := s.note(tools, id, call.GetMcpToolCall().GetArgs()); c != nil && len(argsText) > len(c.argsText) {
		s.bytes += len(argsText) - len(c.argsText)
		c.argsText = argsText
	}
}

// completed takes the update that closes a call. If its arguments have yet to come, the exec request brings them.
func (s *callSet) completed(tools *toolset, id string, call *agentpb.ToolCall) {
	announced := s.byID[id] != nil
	c := s.note(tools, id, call.GetMcpToolCall().GetArgs())
	if c == nil {
		return
	}
	if args, whole := c.arguments(); whole && (len(args) > 0 || !announced && !c.tool.freeform()) {
		s.finish(c)
	}
}

func (s *callSet) finish(c *pendingCall) {
	if !c.done {
		c.done, s.open, s.last = true, s.open-1, time.Now()
	}
}

// ready reports whether there are calls, and all are complete.
func (s *callSet) ready() bool { return len(s.all) > 0 && s.open == 0 }

// cutShort reports whether any call lacks its end or part of its arguments.
func (s *callSet) cutShort() bool {
	return s.open > 0 || slices.ContainsFunc(s.all, func(c *pendingCall) bool {
		_, whole := c.arguments()
		return !whole
	})
}
