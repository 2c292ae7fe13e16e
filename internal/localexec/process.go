package localexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"opencodex/execpolicy"
)

// grace is the time between TERM and KILL.
const grace = 2 * time.Second

// A process is a shell, and the process group that it leads.
type process struct {
	cmd     *exec.Cmd
	outputs []*os.File
	exited  chan struct{} // the shell has exited
	silent  chan struct{} // and nothing holds its output open

	// For a background shell only.
	stdin   *os.File
	typing  sync.Mutex
	idle    *time.Timer
	printed atomic.Int64
}

// start runs the action's command. Writes to stdout and stderr must not block.
// Unless it fails, finish must follow.
func (p *process) start(a *execpolicy.Action, env []string, stdin io.Reader, stdout, stderr io.Writer) error {
	if info, err := os.Stat(a.Path); err != nil || !info.IsDir() {
		return fmt.Errorf("the working directory %s is not a folder that exists", a.Path)
	}
	// The pipes are our own because Cmd.Wait would wait for every process that inherits its.
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(outW, errW)
	p.outputs = []*os.File{outR, errR}
	p.cmd = exec.Command("/bin/sh", "-c", "--", a.Command)
	p.cmd.Dir, p.cmd.Env, p.cmd.SysProcAttr = a.Path, env, ownGroup()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, outW, errW
	err := errors.Join(outErr, errErr)
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		closeAll(p.outputs...)
		return err
	}
	p.exited, p.silent = make(chan struct{}), make(chan struct{})
	go func() {
		var readers sync.WaitGroup
		readers.Go(func() { _, _ = io.Copy(stdout, outR) }) // an error is the deadline that finish sets
		readers.Go(func() { _, _ = io.Copy(stderr, errR) })
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
		readers.Wait()
		close(p.silent)
	}()
	return nil
}

// finish waits for over or the end of ctx, and then ends the whole group. It
// returns why it cut the process short, or nil.
func (p *process) finish(ctx context.Context, over <-chan struct{}) (cutShort error) {
	select {
	case <-over:
	case <-ctx.Done():
		cutShort = whyStopped(ctx)
	}
	signalGroup(p.cmd.Process.Pid, syscall.SIGTERM)
	select {
	case <-p.silent:
	case <-time.After(grace):
	}
	signalGroup(p.cmd.Process.Pid, syscall.SIGKILL)
	for _, pipe := range p.outputs {
		_ = pipe.SetReadDeadline(time.Now().Add(grace / 2)) // a process that left the group may hold it
	}
	<-p.silent
	closeAll(p.outputs...)
	return cutShort
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // nothing is buffered, and a nil file only returns an error
	}
}
