package connect

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/internal/turn"
)

const (
	heartbeatInterval = 5 * time.Second
	writeTimeout      = 30 * time.Second
	maxUnsent         = 16
	// verdictWait is how long a failed append waits for the stream's own ending, which says more.
	verdictWait = 500 * time.Millisecond
)

// Send queues a message, and is safe for concurrent use. It waits while the queue
// is full. The stream fails if the message is too large, or if Cursor takes nothing
// for 30 s. Once Cursor has ended the stream, Send drops the message without an error:
// Err has the outcome, and Messages may still hold the rest of a good answer.
func (s *Stream) Send(m *agentpb.AgentClientMessage) error {
	envelope, err := seal(m)
	if err != nil {
		s.cancel(err) // or Cursor would wait for the message until the turn timed out
		return err
	}
	select {
	case s.outbox <- envelope:
	case <-s.ended:
	case <-s.closing:
	case <-s.ctx.Done():
	}
	select {
	case <-s.closing:
		return turn.AsError(context.Canceled)
	default:
		return classified(context.Cause(s.ctx))
	}
}

// A sender delivers one envelope. An error fails the stream.
type sender func(envelope []byte) error

// write is the only sender, so that messages keep their order and never mix.
func (s *Stream) write(send sender) {
	defer close(s.written)
	heartbeat, _ := seal(&agentpb.AgentClientMessage{Kind: &agentpb.AgentClientMessage_ClientHeartbeat{}}) // always encodes
	beat := time.NewTicker(cmp.Or(s.client.pace.heartbeat, heartbeatInterval))
	defer beat.Stop()
	limit := cmp.Or(s.client.pace.write, writeTimeout)
	stuck := func() { s.cancel(turn.Errorf(turn.TimedOut, "Cursor has not read from the stream for %v", limit)) }

	for next := <-s.outbox; ; { // the first message is there already, and no heartbeat may pass it
		watchdog := time.AfterFunc(limit, stuck)
		err := send(next)
		watchdog.Stop()
		if err != nil {
			s.cancel(err)
			return
		}
		select {
		case next = <-s.outbox:
		case <-beat.C:
			next = heartbeat
		case <-s.closing:
			if len(s.outbox) == 0 {
				return
			}
			next = <-s.outbox
		case <-s.ended:
			return
		case <-s.ctx.Done():
			return
		}
	}
}

// piped sends on the body of the request. A write fails only once the exchange is
// over, and then it is the reader that knows why.
// Messages that are queued together go together.
func (s *Stream) piped(body *io.PipeWriter) sender {
	batch := bufio.NewWriterSize(body, 32<<10)
	return func(envelope []byte) error {
		if _, _ = batch.Write(envelope); len(s.outbox) == 0 {
			_ = batch.Flush()
			_, _ = body.Write(nil) // returns when the transport asks for more, so the batch is on the wire
		}
		return nil
	}
}

// appended sends each message as a call of its own.
func (s *Stream) appended(header http.Header, id *agentpb.BidiRequestId) sender {
	request := &agentpb.BidiAppendRequest{RequestId: id}
	return func(envelope []byte) error {
		request.Data = hex.EncodeToString(envelope[headerBytes:])
		body, _ := proto.Marshal(request) // ASCII always encodes
		request.AppendSeqno++
		_, err := s.client.unary(s.ctx, writeTimeout, appendPath, header, body)
		if err == nil {
			return nil
		}
		select {
		case <-s.ended:
			return nil
		case <-time.After(verdictWait):
			return err
		}
	}
}
