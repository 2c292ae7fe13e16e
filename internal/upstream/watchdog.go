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
	started  time.Time
	since    time.Duration // from started to the wait's beginning; one clock costs half of what time.Now does
	waiting  bool
}

// start begins to watch. The caller stops it.
func (d *watchdog) start(patience time.Duration, bark func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.started, d.patience = time.Now(), patience
	d.timer = time.AfterFunc(patience, func() {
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
	if d.waiting {
		left -= time.Since(d.started) - d.since
	}
	if d.timer != nil && left > 0 {
		d.timer.Reset(left)
	}
	return d.timer != nil && left <= 0
}

func (d *watchdog) beginWait() {
	d.mu.Lock()
	d.waiting, d.since = true, time.Since(d.started)
	d.mu.Unlock()
}

func (d *watchdog) endWait() {
	d.mu.Lock()
	d.waiting = false
	d.mu.Unlock()
}

// hurry shortens the patience, between waits.
func (d *watchdog) hurry(patience time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil && patience < d.patience {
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
