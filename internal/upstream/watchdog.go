package upstream

import (
	"sync"
	"time"
)

// A watchdog barks when one wait outlasts its patience. A wait only notes when it
// began, and the timer looks at that when it fires: a stream waits once for each delta,
// and moving a timer so often is costly.
type watchdog struct {
	mu       sync.Mutex
	timer    *time.Timer // nil once stopped
	patience time.Duration
	since    time.Time // zero between waits
}

// start begins to watch. The caller stops it.
func (d *watchdog) start(patience time.Duration, bark func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.patience, d.timer = patience, time.AfterFunc(patience, func() {
		if d.outlasted() {
			bark()
		}
	})
}

// outlasted reports whether patience has run out. If not, it sets the timer for the earliest that it could.
func (d *watchdog) outlasted() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := d.patience
	if !d.since.IsZero() {
		left -= time.Since(d.since)
	}
	if d.timer != nil && left > 0 {
		d.timer.Reset(left)
	}
	return d.timer != nil && left <= 0
}

// waiting notes when a wait began, or with the zero time that it has ended.
func (d *watchdog) waiting(since time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.since = since
}

// hurry shortens the patience, between waits.
func (d *watchdog) hurry(patience time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if patience < d.patience {
		d.patience = patience
		d.timer.Reset(patience)
	}
}

func (d *watchdog) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}
