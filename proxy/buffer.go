package proxy

import "sync"

// maxPooled is the size past which a buffer is not kept, and the most that a stated length reserves.
const maxPooled = 8 << 20

// A buffer is scratch space.
type buffer struct{ bytes []byte }

type bufferPool struct{ pool sync.Pool }

// The pools are apart so that a long stream does not hold on to a large body's buffer.
var bodyBuffers, eventBuffers bufferPool

func (p *bufferPool) take() *buffer {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b
	}
	return new(buffer)
}

func (p *bufferPool) release(b *buffer) {
	if cap(b.bytes) <= maxPooled {
		b.bytes = b.bytes[:0]
		p.pool.Put(b)
	}
}
