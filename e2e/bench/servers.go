package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
)

// translatedBase is the mock's path for opencodex. The floor's requests arrive untranslated, outside it.
const translatedBase = "/translated"

func serve(ctx context.Context, handler http.Handler) error {
	server := httptest.NewServer(handler)
	defer server.Close()
	fmt.Println(server.URL)
	<-ctx.Done()
	return nil
}

func serveFloor(ctx context.Context, upstream string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	// The default of two idle connections would raise the floor by redialling.
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1024}
	return serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the first write closes the request body, which can race with
		// the transport's last read of it and break the upstream connection.
		if err := http.NewResponseController(w).EnableFullDuplex(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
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
	reply := func(check func([]byte) error) http.HandlerFunc {
		return func(out http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if n := bytes.Count(body, []byte(mark)); err == nil && n != w.marks() {
				err = fmt.Errorf("%d of %d texts arrived", n, w.marks())
			}
			if err == nil && check != nil {
				once.Do(func() { refusal = check(body) })
				err = refusal
			}
			if err != nil {
				http.Error(out, err.Error(), http.StatusBadRequest)
				return
			}
			out.Header().Set("Content-Type", "text/event-stream")
			control := http.NewResponseController(out)
			for _, event := range events {
				if _, err := io.WriteString(out, event); err != nil || control.Flush() != nil {
					return
				}
			}
		}
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+translatedBase+"/", reply(w.provider.check))
	mux.Handle("POST /", reply(nil))
	return mux
}
