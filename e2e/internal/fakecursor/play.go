package fakecursor

import (
	"cmp"
	"net/http"

	"connectrpc.com/connect"

	"opencodex/internal/fake"
)

// Play appends one Run for each reply. A Status becomes the like error at the end
// of the stream. Usage has no cached or reasoning counts here, and Raw, Header
// and Finish have no meaning.
func (s *Server) Play(replies ...fake.Reply) *Server {
	for _, reply := range replies {
		s.Script(func(r *Run) { r.play(reply) })
	}
	return s
}

func (r *Run) play(reply fake.Reply) {
	if reply.Compute != nil {
		reply = reply.Compute(r.Request)
	}
	r.require(reply.Raw == "" && reply.Header == nil && reply.Finish == "", "this wire cannot play Raw, Header or Finish")
	if reply.Status != 0 {
		r.Fail(codeFor(reply.Status), "Error", cmp.Or(reply.Body, http.StatusText(reply.Status)))
	}
	pause := reply.Pause
	for _, part := range [][2]string{{"thinkingDelta", reply.Reasoning}, {"textDelta", reply.Text}} {
		head := prefix(part[1])
		for _, piece := range []string{head, part[1][len(head):]} {
			if piece != "" {
				r.Update(part[0], Object{"text": piece})
				r.hold(pause)
				pause = nil
			}
		}
	}
	if reply.Usage != (fake.Usage{}) {
		r.Tokens(reply.Usage.Output)
		r.Checkpoint(reply.Usage.Input + reply.Usage.Output)
	}
	if len(reply.Calls) > 0 {
		r.Call(reply.Calls...)
	}
	r.KV("setBlobArgs", Object{"blobId": blobID([]byte(reply.Text)), "blobData": []byte(reply.Text)})
	r.End()
}

func (r *Run) hold(pause <-chan struct{}) {
	if pause == nil {
		return
	}
	select {
	case <-pause:
	case <-r.hungUp:
		r.stop(nil)
	}
}

func codeFor(status int) connect.Code {
	return cmp.Or(map[int]connect.Code{
		http.StatusBadRequest:         connect.CodeInvalidArgument,
		http.StatusUnauthorized:       connect.CodeUnauthenticated,
		http.StatusForbidden:          connect.CodePermissionDenied,
		http.StatusNotFound:           connect.CodeNotFound,
		http.StatusTooManyRequests:    connect.CodeResourceExhausted,
		http.StatusServiceUnavailable: connect.CodeUnavailable,
	}[status], connect.CodeInternal)
}
