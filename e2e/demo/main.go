// Demo shows the native exec gate at work, offline: the real binary, a scratch
// home and a scripted stand-in for Cursor. Run it with `make demo`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"

	"opencodex/e2e/internal/story"
)

func main() {
	binary := flag.String("binary", "../bin/opencodex", "path of opencodex")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := story.Tell(ctx, os.Stdout, *binary)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}
