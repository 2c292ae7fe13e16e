package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"opencodex/internal/turn"
)

const (
	bodyTimeout = 5 * time.Minute
	// maxReserved is the most that a stated length reserves before the bytes come.
	maxReserved = 8 << 20
	// maxZstdWindow bounds the memory that a frame's header can ask for.
	maxZstdWindow = 32 << 20
)

// readBody reads the request's body, decompressed, refusing one of more than limit bytes.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return turn.Errorf(turn.TooLarge, "the request is larger than %d bytes (maxInboundBodyBytes)", limit)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only on a connection that has closed
	buf := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxReserved)+bytes.MinRead))
	body, err := decompressed(http.MaxBytesReader(w, r.Body, limit), r.Header.Get("Content-Encoding"))
	if err == nil {
		defer body.Close()
		_, err = buf.ReadFrom(http.MaxBytesReader(w, body, limit))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, turn.Errorf(turn.Invalid, "cannot read the request body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return buf.Bytes(), nil
}

func decompressed(body io.Reader, encoding string) (io.ReadCloser, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return io.NopCloser(body), nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "zstd":
		dec, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return dec.IOReadCloser(), nil
	}
	return nil, errors.New("its Content-Encoding is not zstd or gzip")
}
