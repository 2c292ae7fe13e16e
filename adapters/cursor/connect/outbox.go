package connect

// fullBatch is the size at which a batch takes no more messages.
const fullBatch = 32 << 10

// newBatch leaves room for the message that passes fullBatch, if it is of a usual size.
func newBatch() []byte { return make([]byte, 0, fullBatch+8<<10) }

// An outbox is one batch of envelopes that are not yet sent. The batch
// waits in the channel that names its state, and whoever takes it out owns it.
type outbox struct{ empty, begun, full chan []byte }

func newOutbox() outbox {
	o := outbox{make(chan []byte, 1), make(chan []byte, 1), make(chan []byte, 1)}
	o.put(newBatch())
	return o
}

func (o outbox) put(batch []byte) {
	switch {
	case len(batch) == 0:
		o.empty <- batch
	case len(batch) < fullBatch:
		o.begun <- batch
	default:
		o.full <- batch
	}
}

// take returns the batch in whatever state. Nobody keeps it for longer than it takes to add a message.
func (o outbox) take() (batch []byte) {
	select {
	case batch = <-o.empty:
	case batch = <-o.begun:
	case batch = <-o.full:
	}
	return batch
}
