package proxy

import (
	"context"
	"sync"
)

// Sockets lets a server stop its WebSockets, which http.Server.Shutdown does not see.
type Sockets struct {
	open     sync.WaitGroup
	draining chan struct{}
	dropped  context.Context //nolint:containedctx // a signal that callbacks can hang on
	drop     context.CancelFunc
}

type socketsKey struct{}

// WithSockets returns the base context that a server needs in order to serve WebSockets.
func WithSockets(ctx context.Context) (context.Context, *Sockets) {
	s := &Sockets{draining: make(chan struct{})}
	s.dropped, s.drop = context.WithCancel(context.WithoutCancel(ctx))
	return context.WithValue(ctx, socketsKey{}, s), s
}

// Drain closes the idle sockets now, and each of the others when its turn ends. Call it once.
func (s *Sockets) Drain() { close(s.draining) }

// Wait returns when every socket has closed, and drops those that outlast ctx.
// Call it once the server takes no more requests.
func (s *Sockets) Wait(ctx context.Context) {
	defer context.AfterFunc(ctx, s.drop)()
	s.open.Wait()
}
