package cursor

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/adapters/cursor/nativeexec"
	"opencodex/internal/turn"
)

const (
	maxExecs      = 64 // at work at once
	execHeartbeat = 3 * time.Second
)

// exec answers what concerns the client's tools. All else is the gate's.
func (r *run) exec(ctx context.Context, msg *agentpb.ExecServerMessage) {
	reply := &agentpb.ExecClientMessage{Id: msg.GetId(), ExecId: msg.GetExecId()}
	answer := &agentpb.AgentClientMessage{Kind: &agentpb.AgentClientMessage_ExecClientMessage{ExecClientMessage: reply}}
	switch m := msg.GetKind().(type) {
	case *agentpb.ExecServerMessage_RequestContextArgs:
		success := &agentpb.RequestContextSuccess{RequestContext: &agentpb.RequestContext{Tools: r.prompt.tools.definitions()}}
		reply.Kind = &agentpb.ExecClientMessage_RequestContextResult{
			RequestContextResult: &agentpb.RequestContextResult{Kind: &agentpb.RequestContextResult_Success{Success: success}},
		}
		r.send(answer)
	case *agentpb.ExecServerMessage_McpStateExecArgs:
		reply.Kind = &agentpb.ExecClientMessage_McpStateExecResult{McpStateExecResult: r.mcpState(m.McpStateExecArgs.GetServerIdentifiers())}
		r.send(answer)
		r.send(agentpb.StreamClose(msg.GetId()))
	case *agentpb.ExecServerMessage_McpArgs:
		if result := r.mcpCall(msg.GetId(), m.McpArgs); result != nil {
			reply.Kind = &agentpb.ExecClientMessage_McpResult{McpResult: result}
			r.send(answer)
		}
	default:
		r.startExec(ctx, msg)
	}
}

func (r *run) mcpState(asked []string) *agentpb.McpStateExecResult {
	state := &agentpb.McpStateSuccess{}
	if tools := r.prompt.tools.definitions(); len(tools) > 0 && (len(asked) == 0 || slices.Contains(asked, toolProvider)) {
		state.Servers = []*agentpb.McpStateServer{{ServerName: toolProvider, ServerIdentifier: toolProvider, Tools: tools, Status: new("connected")}}
	}
	return &agentpb.McpStateExecResult{Kind: &agentpb.McpStateExecResult_Success{Success: state}}
}

// mcpCall takes a call to a client's tool, which gets no reply: even a placeholder would count as its result.
func (r *run) mcpCall(execID uint32, args *agentpb.McpArgs) *agentpb.McpResult {
	switch {
	case !isOurs(args):
		return &agentpb.McpResult{Kind: &agentpb.McpResult_Error{Error: &agentpb.McpError{Error: "There is no such tool server here."}}}
	case args.GetSmartModeApprovalOnly(): // the client approves the real call itself
		return &agentpb.McpResult{Kind: &agentpb.McpResult_Approved{Approved: &agentpb.Empty{}}}
	}
	call := r.calls.note(r.prompt.tools, cmp.Or(args.GetToolCallId(), "exec_"+strconv.Itoa(int(execID))), args)
	if call == nil {
		missing := &agentpb.McpToolNotFound{Name: toolNameOf(args), AvailableTools: r.prompt.tools.names()}
		return &agentpb.McpResult{Kind: &agentpb.McpResult_ToolNotFound{ToolNotFound: missing}}
	}
	if call.argsText == "{" { // all that was shown of no arguments
		call.argsText = ""
	}
	r.calls.finish(call)
	return nil
}

func (r *run) startExec(ctx context.Context, msg *agentpb.ExecServerMessage) {
	id := msg.GetId()
	if len(r.execs.running) == maxExecs || !r.endedAt.IsZero() {
		r.send(agentpb.Throw(id, "This request cannot be taken now."))
		r.send(agentpb.StreamClose(id))
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	job := &execJob{id: id, place: r.calls.nextPlace(), cancel: cancel}
	r.execs.running[job] = true
	r.execs.group.Go(func() {
		beat := time.NewTicker(execHeartbeat)
		defer beat.Stop()
		served := make(chan struct{})
		r.execs.group.Go(func() {
			defer close(served)
			job.handed = nativeexec.Serve(ctx, r.session, msg, r.stream.Send)
		})
		for {
			select {
			case <-served:
				r.execs.finished <- job
				return
			case <-beat.C:
				r.send(agentpb.ExecHeartbeat(id))
			}
		}
	})
}

type execJob struct {
	id      uint32
	place   int // among the turn's calls
	cancel  context.CancelFunc
	aborted bool
	handed  *turn.Call // may be read once the job has finished
}

// execs are the requests that the gate is working on, each in its own goroutine.
type execs struct {
	running  map[*execJob]bool
	finished chan *execJob // has room for all of them
	group    *sync.WaitGroup
}

func newExecs() execs {
	return execs{map[*execJob]bool{}, make(chan *execJob, maxExecs), new(sync.WaitGroup)}
}

func (e *execs) busy() bool { return len(e.running) > 0 }

func (e *execs) forget(job *execJob) {
	job.cancel()
	delete(e.running, job)
}

func (e *execs) abort(id uint32) {
	for job := range e.running {
		if job.id == id {
			job.aborted = true
			job.cancel()
		}
	}
}

func (e *execs) cancelAll() {
	for job := range e.running {
		job.cancel()
	}
}

func (e *execs) wait() { e.group.Wait() }
