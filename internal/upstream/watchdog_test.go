package upstream

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheWatchdogBarksOnlyWhenOneWaitOutlastsItsPatience(t *testing.T) {
	const never = -1
	wait := func(d *watchdog, seconds int) {
		d.beginWait()
		time.Sleep(time.Duration(seconds) * time.Second)
		d.endWait()
	}
	for name, c := range map[string]struct {
		patience time.Duration
		play     func(d *watchdog)
		want     time.Duration
	}{
		"one long wait":       {10 * time.Second, func(d *watchdog) { wait(d, 99) }, 10 * time.Second},
		"short waits":         {10 * time.Second, func(d *watchdog) { wait(d, 9); wait(d, 9); wait(d, 9) }, never},
		"a long wait, later":  {10 * time.Second, func(d *watchdog) { wait(d, 9); wait(d, 8); wait(d, 99) }, 27 * time.Second},
		"time between waits":  {10 * time.Second, func(d *watchdog) { wait(d, 1); time.Sleep(94 * time.Second); wait(d, 99) }, 105 * time.Second},
		"hurried":             {10 * time.Second, func(d *watchdog) { wait(d, 1); d.hurry(2 * time.Second); wait(d, 99) }, 3 * time.Second},
		"never made to dally": {10 * time.Second, func(d *watchdog) { d.hurry(time.Minute); wait(d, 99) }, 10 * time.Second},
		"stopped":             {10 * time.Second, func(d *watchdog) { d.stop(); d.hurry(time.Second); wait(d, 99) }, never},
		"endless patience":    {math.MaxInt64, func(d *watchdog) { wait(d, 99) }, never},
	} {
		synctest.Test(t, func(t *testing.T) {
			var d watchdog
			began, barks := time.Now(), make(chan time.Duration, 9)
			d.start(c.patience, func() { barks <- time.Since(began) })
			c.play(&d)
			d.stop()
			if barks <- never; <-barks != c.want {
				t.Errorf("%s: the first bark did not come at %v", name, c.want)
			}
		})
	}
}
