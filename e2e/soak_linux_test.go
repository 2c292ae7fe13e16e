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
// The first half of the time lets the bounded stores fill; the last quarter is compared with the third.
func TestSoakKeepsMemoryFlat(t *testing.T) {
	const clients, promptBytes, quarter, tolerance = 16, 200_000, 25, 1.1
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
	var medians []float64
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
	if len(medians) == 4 && medians[3] > tolerance*medians[2] {
		t.Errorf("memory grew from %.1f to %.1f MiB in the last quarter", medians[2], medians[3])
	}
}
