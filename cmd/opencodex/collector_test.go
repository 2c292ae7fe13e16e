package main

import "testing"

func TestTheHeapMayGrowMoreOnlyBesideManyStacks(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		heap, stacks uint64
		want         int
	}{
		{0, 0, heapPercent},
		{4 * mib, mib / 10, heapPercent},  // a few turns
		{400 * mib, 6 * mib, heapPercent}, // many streams, whose large requests must not be held many times over
		{12 * mib, 2 * mib, heapPercent + 50},
		{0, mib, heapPercent + 600},
	} {
		if got := gcPercent(c.heap, c.stacks); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
