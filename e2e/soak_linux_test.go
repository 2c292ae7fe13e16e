//go:build soak

package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var soakFor = flag.Duration("soak", 2*time.Minute, "how long the soak lasts")

// Every turn is a new conversation, and one client in eight hangs up mid-stream.
// The time starts once the bounded stores have had the turns to fill; its last quarter is compared with its first.
// The tolerance is in MiB, since a share of the whole would grow with those stores and with the leak itself.
func TestSoakKeepsMemoryFlat(t *testing.T) {
	const clients, promptBytes, warmUp, quarter, tolerance = 16, 200_000, 3000, 25, 6
	var medians []float64
	t.Cleanup(func() { t.Logf("median MiB by quarter: %.1f", medians) }) // after the long log that a failure prints
	r := startLoadRig(t, func(*http.Request) { time.Sleep(5 * time.Millisecond) }, "OCX_DEBUG=1")
	check(t, apis[0].finish(apis[0].open(r.URL, promptBytes)))
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = clients
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	var turns atomic.Int64
	for i := range clients {
		load.Go(func() {
			for a := apis[i%len(apis)]; ctx.Err() == nil; {
				n := turns.Add(1)
				resp, err := a.open(r.URL, promptBytes, "Session-Id", fmt.Sprint("soak-", n))
				if err == nil && n%8 == 0 {
					resp.Body.Close()
				} else if err := a.finish(resp, err); err != nil {
					t.Error(err)
					stop()
				}
			}
		})
	}
	for round := 0; turns.Load() < warmUp && ctx.Err() == nil; round++ {
		time.Sleep(250 * time.Millisecond)
		r.administer(round)
	}
	tick := time.Tick(*soakFor / (4 * quarter))
	for len(medians) < 4 && ctx.Err() == nil {
		var samples []float64
		for round := range quarter {
			<-tick
			r.administer(round)
			samples = append(samples, r.mebibytes("VmRSS"))
		}
		slices.Sort(samples)
		medians = append(medians, samples[quarter/2])
		t.Logf("quarter %d: %d turns so far, median %.1f MiB", len(medians), turns.Load(), samples[quarter/2])
	}
	if len(medians) == 4 && medians[3] > medians[0]+tolerance {
		t.Errorf("memory grew from %.1f to %.1f MiB between the first quarter and the last", medians[0], medians[3])
	}
}
