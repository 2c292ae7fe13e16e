// Bench measures the CPU time that opencodex spends on a request, as a ratio
// to the floor: a bare httputil.ReverseProxy that carries the same request and
// the same upstream stream without reading either.
//
// The mock provider, the floor and opencodex are separate processes, and only
// the proxy's own CPU time counts. After a warm-up, the two proxies take turns
// for several rounds, and the median is reported. Every reply is verified.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"
)

type options struct {
	binary, workload string
	rounds, clients  int
	timeout          time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "", "path of opencodex")
	flag.StringVar(&o.workload, "workload", "", "run only this workload")
	flag.IntVar(&o.rounds, "rounds", 7, "rounds per workload")
	flag.IntVar(&o.clients, "clients", 0, "requests in flight at once (default: the workload's own)")
	flag.DurationVar(&o.timeout, "timeout", 3*time.Minute, "time limit per workload")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, args []string) error {
	selected := slices.DeleteFunc(workloads(), func(w workload) bool { return o.workload != "" && w.name != o.workload })
	switch {
	case len(selected) == 0:
		return fmt.Errorf("there is no workload named %q", o.workload)
	case len(args) == 1 && args[0] == "mock":
		return serve(ctx, mock(selected[0]))
	case len(args) == 2 && args[0] == "floor":
		return serveFloor(ctx, args[1])
	case len(args) > 0 || o.binary == "" || o.rounds < 1 || o.clients < 0:
		return errors.New("give -binary and positive counts, or run `make bench`; -help lists the flags")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\trequest\tdeltas\tclients\tfloor CPU\topencodex CPU\tratio\tlowest\thighest")
	for _, w := range selected {
		if o.clients > 0 {
			w.clients = o.clients
		}
		r, err := measure(ctx, o, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Fprintf(table, "%s\t%d kB\t%d\t%d\t%.2f ms\t%.2f ms\t%.2fx\t%.2fx\t%.2fx\n", w.name, len(w.request())/1000, w.deltas, w.clients,
			median(r.floor), median(r.product), median(r.ratio), slices.Min(r.ratio), slices.Max(r.ratio))
	}
	return table.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
