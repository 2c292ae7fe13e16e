package proxy

import (
	"bufio"
	"net"
	"net/http"
	"sync"
)

// A corked connection can gather writes and send them as one. A WebSocket
// writes each frame by itself, and a system call for each would double a turn's cost.
type corked struct {
	net.Conn

	mu        sync.Mutex // the socket's reader writes too, to answer pings
	gathering bool
	held      []byte
}

func (c *corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.gathering {
		return c.Conn.Write(p)
	}
	c.held = append(c.held, p...)
	return len(p), nil
}

// together sends all that is written during write, unless that fails.
func (c *corked) together(write func() error) error {
	c.mu.Lock()
	c.gathering = true
	c.mu.Unlock()
	err := write()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		_, err = c.Conn.Write(c.held)
	}
	c.gathering, c.held = false, c.held[:0]
	return err
}

// corking hands whoever hijacks it the connection as conn.
type corking struct {
	http.ResponseWriter
	conn *corked
}

func (w corking) Hijack() (_ net.Conn, buffers *bufio.ReadWriter, err error) {
	w.conn.Conn, buffers, err = http.NewResponseController(w.ResponseWriter).Hijack()
	return w.conn, buffers, err
}
