package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// gcPercent trades a little CPU for memory. Go's default is 100, but this heap
// is mostly requests' bytes, which cost the collector little to pass over.
const gcPercent = 55

// tuneCollector applies gcPercent, unless GOGC is set. It waits for the first
// collection, as the lower goal would otherwise bring one into start-up.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, gcPercent)
	}
}
