package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"

	"opencodex/e2e/internal/fakecursor"
)

// translatedBase is the mock's path for opencodex. The floor's requests arrive untranslated, outside it.
const translatedBase = "/translated"

// serveMock plays w's provider until ctx ends: Cursor if asked, else the HTTP wire.
func serveMock(ctx context.Context, w workload, asCursor bool) {
	if asCursor {
		server := cursorMock(w)
		defer server.Close()
		fmt.Println(server.URL)
	} else {
		server := httptest.NewServer(mock(w))
		defer server.Close()
		fmt.Println(server.URL)
	}
	<-ctx.Done()
}

// mock flushes each event by itself, as a provider does. Every request must
// hold all of the workload's texts, and the first translated one must also
// pass the wire's strict check, which is too slow to run on each.
func mock(w workload) http.Handler {
	events := w.provider.events(w.answer())
	var (
		once    sync.Once
		refusal error
	)
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = w.arrived(body)
		}
		if err == nil && strings.HasPrefix(r.URL.Path, translatedBase) {
			once.Do(func() { refusal = w.provider.check(body) })
			err = refusal
		}
		if err != nil {
			http.Error(out, err.Error(), http.StatusBadRequest)
			return
		}
		out.Header().Set("Content-Type", "text/event-stream")
		control := http.NewResponseController(out)
		for _, event := range events {
			if w.pace > 0 && strings.Contains(event, stamp) {
				time.Sleep(w.pace)
				event = strings.Replace(event, stamp, fmt.Sprintf("@%019d", time.Now().UnixNano()), 1)
			}
			if _, err := io.WriteString(out, event); err != nil || control.Flush() != nil {
				return
			}
		}
	})
}

func cursorMock(w workload) *fakecursor.Server {
	server, answer := fakecursor.Start(func(fault error) { fmt.Fprintln(os.Stderr, fault) }), w.answer()
	var script fakecursor.Script
	script = func(r *fakecursor.Run) {
		server.Script(script) // for this client's next request
		if err := w.arrived(r.Body); err != nil {
			r.Fail(connect.CodeInvalidArgument, err.Error(), "")
		}
		r.End(answer...)
	}
	for range w.clients {
		server.Script(script)
	}
	return server
}

// arrived requires body to hold the end of every text of the request.
func (w workload) arrived(body []byte) error {
	seen := map[string]bool{}
	for _, rest := range bytes.Split(body, []byte(mark))[1:] {
		seen[string(rest[:min(len(rest), markDigits)])] = true
	}
	if len(seen) != w.texts() {
		return fmt.Errorf("%d of %d texts arrived", len(seen), w.texts())
	}
	return nil
}
