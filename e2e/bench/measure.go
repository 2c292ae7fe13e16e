package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"opencodex/e2e/internal/child"
)

// results holds one value per round. Times are milliseconds of CPU per request.
type results struct {
	floor, product, ratio []float64
}

// A subject is a proxy under load.
type subject struct {
	*child.Server
	name string
	read reader
}

func measure(ctx context.Context, o options, w workload) (r results, err error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	var rig rig
	defer func() { err = errors.Join(err, rig.close()) }()
	if err := rig.open(o.binary, w); err != nil {
		return r, err
	}
	subjects := [...]subject{{rig.floor, "the floor", w.provider.read}, {rig.product, "opencodex", w.client.read}}
	for round := range 1 + o.rounds {
		var cost [len(subjects)]float64
		for turn := range subjects {
			i := (round + turn) % len(subjects) // neither always goes first
			if cost[i], err = subjects[i].load(ctx, w); err != nil {
				log, _ := os.ReadFile(rig.log.Name()) // only a hint
				return r, fmt.Errorf("through %s: %w\nthe log ends:\n%s", subjects[i].name, err, tail(log))
			}
		}
		if round > 0 { // the first is the warm-up
			r.floor, r.product, r.ratio = append(r.floor, cost[0]), append(r.product, cost[1]), append(r.ratio, cost[1]/cost[0])
		}
	}
	return r, nil
}

// A rig is the three processes and their scratch folder.
type rig struct {
	home                 string
	log                  *os.File
	mock, floor, product *child.Server
}

func (r *rig) open(binary string, w workload) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if r.home, err = os.MkdirTemp("", "opencodex-bench-"); err != nil {
		return err
	}
	start := func(program string, args ...string) (*child.Server, error) {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{"HOME=" + r.home, "OPENCODEX_HOME=" + r.home}
		return child.Start(cmd, r.log)
	}
	if r.log, err = os.Create(filepath.Join(r.home, "log")); err != nil {
		return err
	}
	if r.mock, err = start(self, "-workload", w.name, "mock"); err != nil {
		return err
	}
	if r.floor, err = start(self, "floor", r.mock.URL); err != nil {
		return err
	}
	config := encode(object{"defaultProvider": "mock", "providers": object{"mock": object{
		"adapter": w.provider.adapter, "baseUrl": r.mock.URL + translatedBase, "apiKey": "made-up-key",
		"allowPrivateNetwork": true, "liveModels": false, "models": []string{"coder"},
	}}})
	if err := os.WriteFile(filepath.Join(r.home, "config.json"), []byte(config), 0o600); err != nil {
		return err
	}
	r.product, err = start(binary, "start", "--port", "0")
	return err
}

func (r *rig) close() (err error) {
	for _, server := range []*child.Server{r.product, r.floor, r.mock} {
		if server != nil {
			err = errors.Join(err, server.Stop())
		}
	}
	return errors.Join(err, r.log.Close(), os.RemoveAll(r.home))
}

// load sends one round of requests and returns the subject's CPU milliseconds for each.
func (s subject) load(ctx context.Context, w workload) (float64, error) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: w.clients}}
	defer client.CloseIdleConnections()
	body, want := w.request(), strings.Join(w.answer(), "")
	before, err := cpuTime(s.Process.Pid)
	if err != nil {
		return 0, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(w.clients)
	for range w.requests {
		group.Go(func() error {
			stream, err := post(ctx, client, s.URL+w.client.path, body)
			if err != nil {
				return err
			}
			return verify(stream, s.read, want)
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	after, err := cpuTime(s.Process.Pid)
	return (after - before).Seconds() * 1000 / float64(w.requests), err
}

func post(ctx context.Context, client *http.Client, url string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return reply, err
}

// verify requires the stream to carry exactly the text want, and to finish.
func verify(stream []byte, read reader, want string) error {
	var got strings.Builder
	finished := false
	for line := range bytes.Lines(stream) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			text, last := read(bytes.TrimSpace(data))
			got.WriteString(text)
			finished = finished || last
		}
	}
	if got.String() != want || !finished {
		return fmt.Errorf("the reply is not whole: %d of %d bytes of text, ending in %q", got.Len(), len(want), tail(stream))
	}
	return nil
}

func tail(text []byte) []byte { return text[max(0, len(text)-600):] }

// cpuTime reads a process's user and system time, over all of its threads.
func cpuTime(pid int) (time.Duration, error) {
	var now unix.Timespec
	// The clock id is the one that clock_getcpuclockid(3) gives on Linux.
	if err := unix.ClockGettime(int32(^pid<<3|2), &now); err != nil {
		return 0, fmt.Errorf("read the proxy's CPU clock, which needs Linux: %w", err)
	}
	return time.Duration(now.Nano()), nil
}
