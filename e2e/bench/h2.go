package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// h2Window is the window of a connection and of each stream, and the largest frame. All three are as in net/http.
const h2Window = 1 << 20

// directH2 takes over a connection that opens with HTTP/2's preface, and serves next on it.
//
// A flush is one frame and one system call, just as it is one chunk and one system call
// in the HTTP/1.1 mocks. The HTTP/2 server of net/http passes each flush between goroutines.
// That spaces a burst of deltas out, and a proxy then wakes far more often for it than in the workload that it is compared with.
// The peer's windows are ignored: an answer is a small part of them.
func directH2(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		if _, err := buffered.Discard(len("SM\r\n\r\n")); err != nil { // the rest of the preface
			return
		}
		c := &h2Conn{framer: http2.NewFramer(conn, buffered), streams: map[uint32]*h2Stream{}}
		c.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
		c.serve(r.Context(), next)
	})
}

type h2Conn struct {
	mu      sync.Mutex // for writing
	framer  *http2.Framer
	streams map[uint32]*h2Stream
}

// write drops the error: a connection that has broken also fails its next read.
func (c *h2Conn) write(frames func(*http2.Framer) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = frames(c.framer)
}

func (c *h2Conn) serve(ctx context.Context, next http.Handler) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.write(func(f *http2.Framer) error {
		return f.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: h2Window}, http2.Setting{ID: http2.SettingMaxFrameSize, Val: h2Window})
	})
	c.grant(h2Window - 65535)
	for {
		frame, err := c.framer.ReadFrame()
		if err != nil {
			return
		}
		id := frame.Header().StreamID
		switch frame := frame.(type) {
		case *http2.SettingsFrame:
			if !frame.IsAck() {
				c.write((*http2.Framer).WriteSettingsAck)
			}
		case *http2.PingFrame:
			c.write(func(f *http2.Framer) error { return f.WritePing(true, frame.Data) })
		case *http2.MetaHeadersFrame:
			c.streams[id] = c.open(ctx, frame, next)
		case *http2.DataFrame:
			if s := c.streams[id]; s != nil {
				s.arriving <- bytes.Clone(frame.Data())
			}
			c.grant(frame.Length)
		case *http2.RSTStreamFrame:
			delete(c.streams, id)
		}
	}
}

// grant widens the connection's window. A request is smaller than its stream's.
func (c *h2Conn) grant(n uint32) {
	c.write(func(f *http2.Framer) error { return f.WriteWindowUpdate(0, n) })
}

func (c *h2Conn) open(ctx context.Context, head *http2.MetaHeadersFrame, next http.Handler) *h2Stream {
	s := &h2Stream{conn: c, id: head.StreamID, gone: ctx.Done(), arriving: make(chan []byte, 1024), header: http.Header{}}
	r, err := http.NewRequestWithContext(ctx, head.PseudoValue("method"), head.PseudoValue("path"), s)
	if err != nil {
		panic(err) // the proxy's own path
	}
	r.ProtoMajor, r.ProtoMinor = 2, 0
	for _, field := range head.RegularFields() {
		r.Header.Add(field.Name, field.Value)
	}
	go func() {
		next.ServeHTTP(s, r)
		s.send(true)
	}()
	return s
}

// An h2Stream is a request's body, and its ResponseWriter.
type h2Stream struct {
	conn     *h2Conn
	id       uint32
	gone     <-chan struct{}
	arriving chan []byte
	unread   []byte
	header   http.Header
	begun    bool
	unsent   []byte
}

func (s *h2Stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		select {
		case s.unread = <-s.arriving:
		case <-s.gone:
			return 0, io.ErrUnexpectedEOF
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *h2Stream) Header() http.Header { return s.header }

func (s *h2Stream) WriteHeader(status int) {
	if s.begun {
		return
	}
	s.begun = true
	var block bytes.Buffer // cannot fail
	fields := hpack.NewEncoder(&block)
	_ = fields.WriteField(hpack.HeaderField{Name: ":status", Value: strconv.Itoa(status), Sensitive: true}) // so never indexed
	for name := range s.header {
		_ = fields.WriteField(hpack.HeaderField{Name: strings.ToLower(name), Value: s.header.Get(name), Sensitive: true})
	}
	s.conn.write(func(f *http2.Framer) error {
		return f.WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: block.Bytes(), EndHeaders: true})
	})
}

func (s *h2Stream) Write(p []byte) (int, error) {
	s.unsent = append(s.unsent, p...)
	return len(p), nil
}

func (s *h2Stream) Flush() { s.send(false) }

func (s *h2Stream) send(last bool) {
	s.WriteHeader(http.StatusOK)
	s.conn.write(func(f *http2.Framer) error { return f.WriteData(s.id, last, s.unsent) })
	s.unsent = s.unsent[:0]
}
