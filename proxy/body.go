package proxy

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"opencodex/internal/turn"
)

const (
	bodyTimeout = 5 * time.Minute
	// maxZstdWindow bounds the memory that a frame's header can ask for.
	maxZstdWindow = 32 << 20
)

// readBody reads the request's body, decompressed, refusing one of more than limit bytes.
func (b *buffer) readBody(w http.ResponseWriter, r *http.Request, limit int64) error {
	tooLarge := func() error {
		return turn.Errorf(turn.TooLarge, "the request is larger than %d bytes (maxInboundBodyBytes)", limit)
	}
	if r.ContentLength > limit {
		return tooLarge()
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only on a connection that has closed
	body, err := decompressed(http.MaxBytesReader(w, r.Body, limit), r.Header.Get("Content-Encoding"))
	if err == nil {
		defer body.Close()
		b.bytes = slices.Grow(b.bytes, int(min(max(r.ContentLength, 0), maxPooled))+1)
		err = b.fill(http.MaxBytesReader(w, body, limit))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge()
	}
	if err != nil {
		return turn.Errorf(turn.Invalid, "cannot read the request body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return nil
}

func (b *buffer) fill(src io.Reader) error {
	for {
		if len(b.bytes) == cap(b.bytes) {
			b.bytes = slices.Grow(b.bytes, max(len(b.bytes), 32<<10))
		}
		n, err := src.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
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
