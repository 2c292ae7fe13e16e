package proxy

import (
	"net/http"
	"strconv"

	"opencodex/internal/jsonx"
	"opencodex/internal/turn"
)

// A dialect ties a client API's request type R and its errors to HTTP.
type dialect[R any] struct {
	name      turn.Dialect
	decode    func(body []byte) (R, error)
	errorBody func(*turn.Error) []byte
}

// read decodes the request, or answers it with the reason why not.
func (d dialect[R]) read(s *server, w http.ResponseWriter, r *http.Request) (req R, ok bool) {
	buf := bodyBuffers.take()
	defer bodyBuffers.release(buf)
	err := buf.readBody(w, r, s.Config().MaxInboundBodyBytes)
	if err == nil {
		req, err = d.decode(buf.bytes)
	}
	if err != nil {
		s.Rejected(d.name, turn.AsError(err))
		d.fail(w, err)
	}
	return req, err == nil
}

// fail answers with err, if there is one.
func (d dialect[R]) fail(w http.ResponseWriter, err error) {
	if err == nil {
		return
	}
	e := turn.AsError(err)
	if seconds := e.RetrySeconds(); seconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	if !e.Transient() {
		w.Header().Set("X-Should-Retry", "false")
	}
	jsonx.WriteRaw(w, e.HTTPStatus(), d.errorBody(e))
}

// stream answers with server-sent events.
func (d dialect[R]) stream(w http.ResponseWriter, events turn.Stream, enc encoder) {
	buf := eventBuffers.take()
	conn := &eventStream{w: w, control: http.NewResponseController(w)}
	conn.Buf = buf.bytes
	d.fail(w, stream(conn, enc, events))
	buf.bytes = conn.Buf
	eventBuffers.release(buf)
}

// whole answers with the collected stream.
func (d dialect[R]) whole(w http.ResponseWriter, events turn.Stream, encode func(*turn.Reply) []byte) {
	reply, err := turn.Collect(events)
	if err != nil {
		d.fail(w, err)
		return
	}
	allowWrite(http.NewResponseController(w))
	jsonx.WriteRaw(w, http.StatusOK, encode(reply))
}
