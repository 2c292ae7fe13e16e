// Package debugring keeps the most recent debug frames in memory.
//
// A frame is one line, "[ocx:<source>:<event>] {compact JSON}". The ring is
// bounded in lines and in bytes, and costs one atomic load while it is off.
// A nil *Ring is always off and always empty.
//
// The ring stores what it is given. Callers pass names, counts and statuses,
// never a credential or the text of a prompt.
package debugring

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxEntries is the number of lines that the ring holds at most.
	MaxEntries = 2000

	maxLineBytes  = 16 << 10
	maxTotalBytes = 4 << 20
)

// An Entry is one frame. Seq starts at 1 and is never reused.
type Entry struct {
	Seq  int64  `json:"seq"`
	At   int64  `json:"at"` // Unix milliseconds
	Line string `json:"line"`
}

// A Ring is safe for concurrent use.
type Ring struct {
	on   atomic.Bool
	env  Switches
	echo io.Writer

	mu       sync.Mutex
	override Override
	entries  []Entry // oldest first, with consecutive Seq
	bytes    int
	seq      int64
}

// New returns a ring whose switches start as getenv has them. Each line is
// also written to echo, unless that is nil.
func New(getenv func(string) string, echo io.Writer) *Ring {
	r := &Ring{env: readSwitches(getenv), echo: echo}
	r.on.Store(r.env.Debug)
	return r
}

// On reports whether frames are recorded. Use it to skip work that only a
// frame needs.
func (r *Ring) On() bool { return r != nil && r.on.Load() }

// Frame records one line with the fields in the order given.
func (r *Ring) Frame(source, event string, fields ...Field) {
	if r.On() {
		r.add(format(source, event, fields))
	}
}

func (r *Ring) add(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seq++
	r.entries = append(r.entries, Entry{Seq: r.seq, At: time.Now().UnixMilli(), Line: line})
	r.bytes += len(line)
	for len(r.entries) > MaxEntries || r.bytes > maxTotalBytes {
		r.bytes -= len(r.entries[0].Line)
		r.entries[0] = Entry{}
		r.entries = r.entries[1:]
	}
	if r.echo != nil {
		_, _ = io.WriteString(r.echo, line+"\n") // a closed terminal must not fail a turn
	}
}

// Read returns the newest limit entries with a Seq above after, oldest first.
func (r *Ring) Read(after int64, limit int) []Entry {
	if r == nil {
		return []Entry{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n := int(max(0, min(r.seq-max(after, 0), int64(limit), int64(len(r.entries)))))
	return append([]Entry{}, r.entries[len(r.entries)-n:]...)
}
