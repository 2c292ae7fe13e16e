package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow by a share of itself and a multiple of the goroutines' stacks before it is
// collected again. Go's default is 100% of both. But this heap is mostly requests' bytes, which
// cost the collector little to pass over, while each open stream has four stacks, which cost it much.
const (
	heapPercent  = 55
	stackPercent = 700
)

// gcPercent is the GOGC that allows that growth. It moves in steps, as each change stops the world.
func gcPercent(heap, stacks uint64) int {
	const step = 50
	more := (stackPercent - heapPercent) * stacks / max(heap+stacks, 1)
	return heapPercent + int(more/step*step) //nolint:gosec // at most stackPercent
}

// tuneCollector applies gcPercent after each collection, unless GOGC is set. Before
// the first it leaves the default, as a lower goal would bring one into start-up.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		retuneAfterCollection(0)
	}
}

func retuneAfterCollection(percent int) {
	runtime.AddCleanup(new([32]byte), func(last int) {
		size := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
		metrics.Read(size)
		next := gcPercent(size[0].Value.Uint64(), size[1].Value.Uint64())
		if next != last {
			debug.SetGCPercent(next)
		}
		retuneAfterCollection(next)
	}, percent)
}
