package proxy

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"opencodex/internal/sse"
	"opencodex/internal/turn"
)

const (
	// headHold is how long the response's head waits for the first content.
	// Until it goes out, a failure is an HTTP error, which clients handle best.
	headHold = 30 * time.Second
	// keepAliveEvery is the pace of keep-alives while there is nothing to send.
	keepAliveEvery = 10 * time.Second
	// writeTimeout ends a turn whose client has stopped reading.
	writeTimeout = time.Minute
	// flushAt bounds what is buffered while a provider sends without a pause.
	flushAt = 32 << 10
)

// An encoder writes one streamed answer in a dialect.
type encoder interface {
	// Start opens the answer. It sees the event that Write gets next, or a Pause if
	// the head could be held no longer: a Raw event brings its own opening.
	Start(sse.Sink, turn.Event)
	Write(sse.Sink, turn.Event)
	KeepAlive(sse.Sink)
	Fail(sse.Sink, *turn.Error)
}

// A connection buffers events and sends them to the client.
type connection interface {
	sse.Sink
	head(http.Header)
	buffered() int
	flush() error
}

// stream sends events to the client, flushing whenever the source pauses and
// never on a timer. It returns an error that came before anything was sent.
// It calls shed at the first output, when the request is needed no more.
func stream(conn connection, enc encoder, events turn.Stream, shed func()) error {
	s := &sender{conn: conn, enc: enc, shed: sync.OnceFunc(shed)}
	s.mu.Lock()
	s.timer = time.AfterFunc(headHold, s.keepAlive)
	s.mu.Unlock()
	defer s.stop()
	for ev, err := range events {
		if err != nil {
			return s.fail(turn.AsError(err))
		}
		if !s.send(ev) {
			break
		}
	}
	return nil
}

// sender shares a connection between the turn and its keep-alive timer.
type sender struct {
	conn connection
	enc  encoder
	shed func()

	mu      sync.Mutex
	timer   *time.Timer
	started bool
	sent    bool // since the timer last fired
	over    bool
}

func (s *sender) start(first turn.Event) {
	if !s.started {
		s.started = true
		s.timer.Reset(keepAliveEvery)
		s.enc.Start(s.conn, first)
	}
}

func (s *sender) flush() {
	if s.conn.buffered() > 0 {
		s.sent = true
		s.over = s.conn.flush() != nil || s.over
	}
}

func (s *sender) send(ev turn.Event) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ev.Kind == turn.Head && !s.started {
		s.conn.head(ev.Header)
	}
	if ev.Kind.Output() && !s.over {
		s.shed()
		s.start(ev)
		s.enc.Write(s.conn, ev)
		s.over = ev.Kind == turn.Finish
	}
	if ev.Kind == turn.Pause || s.over || s.conn.buffered() >= flushAt {
		s.flush()
	}
	return !s.over
}

func (s *sender) fail(err *turn.Error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over = true
	if !s.started {
		return err
	}
	s.enc.Fail(s.conn, err)
	s.flush()
	return nil
}

func (s *sender) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		return
	}
	if s.start(turn.Event{}); !s.sent {
		s.enc.KeepAlive(s.conn)
		s.flush()
	}
	s.sent = false
	s.timer.Reset(keepAliveEvery)
}

func (s *sender) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over = true
	s.timer.Stop()
}

// eventStream is a connection over server-sent events.
type eventStream struct {
	*sse.Buffer
	w       http.ResponseWriter
	control *http.ResponseController
	opened  bool
	allowed time.Time // when the write deadline was last moved, which costs too much to do for each delta
}

func (s *eventStream) head(h http.Header) { maps.Copy(s.w.Header(), h) }

func (s *eventStream) buffered() int { return len(s.Buf) }

func (s *eventStream) flush() error {
	if !s.opened {
		s.opened = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("Cache-Control", "no-cache")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	if time.Since(s.allowed) > time.Second {
		s.allowed = time.Now()
		allowWrite(s.control)
	}
	_, err := s.w.Write(s.Buf)
	if s.Buf = s.Buf[:0]; err != nil {
		return err
	}
	return s.control.Flush()
}

func allowWrite(control *http.ResponseController) {
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // on a closed connection the write fails anyway
}
