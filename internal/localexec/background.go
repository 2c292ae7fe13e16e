package localexec

import (
	"context"
	"fmt"
	"os"
	"time"

	"opencodex/execpolicy"
)

const (
	maxShells = 8
	idleLimit = 5 * time.Minute
)

// spawn starts a background shell, and calls ended once it is gone.
func (s *Session) spawn(ctx context.Context, a *execpolicy.Action, ended func()) Result {
	ctx, cancel := withLimit(ctx, 0, longestRun)
	p := &process{idle: time.AfterFunc(idleLimit, cancel)}
	release := func() {
		p.idle.Stop()
		closeAll(p.stdin)
		cancel()
		ended()
	}
	id, err := s.startShell(p, a)
	if err != nil {
		defer release()
		return failure(ctx, err)
	}
	go func() {
		defer release()
		_ = p.finish(ctx, p.silent) // nobody asks how a background shell ended
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.shells, id)
	}()
	return Result{Shell: Shell{ID: id, PID: p.cmd.Process.Pid}}
}

func (s *Session) startShell(p *process, a *execpolicy.Action) (id uint32, err error) {
	env := s.gate.environment()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.shells) >= maxShells {
		return 0, fmt.Errorf("%d background shells are running already; end one first", maxShells)
	}
	var stdin *os.File
	if stdin, p.stdin, err = os.Pipe(); err != nil {
		return 0, err
	}
	defer closeAll(stdin)
	if err := p.start(a, env, stdin, counter{p}, counter{p}); err != nil {
		return 0, err
	}
	s.lastID++
	s.shells[s.lastID] = p
	return s.lastID, nil
}

// A counter takes a background shell's output, which is counted and not kept.
type counter struct{ *process }

func (c counter) Write(b []byte) (int, error) {
	c.printed.Add(int64(len(b)))
	c.idle.Reset(idleLimit)
	return len(b), nil
}

func (s *Session) writeStdin(ctx context.Context, a *execpolicy.Action) Result {
	s.mu.Lock()
	p := s.shells[a.ShellID]
	s.mu.Unlock()
	if p == nil {
		return failure(ctx, fmt.Errorf("no background shell %d is running in this turn", a.ShellID))
	}
	p.typing.Lock()
	defer p.typing.Unlock()
	p.idle.Reset(idleLimit)
	shell := Shell{ID: a.ShellID, PID: p.cmd.Process.Pid, OutputBytes: p.printed.Load()}

	// A shell that does not read would hold the write for ever.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = p.stdin.SetWriteDeadline(time.Now()) // it fails only on a closed pipe, as the write then does
		close(interrupted)
	})
	_, err := p.stdin.Write(a.Data)
	if !stop() {
		<-interrupted
		_ = p.stdin.SetWriteDeadline(time.Time{})
	}
	if err != nil {
		return failure(ctx, err)
	}
	return Result{Shell: shell}
}
