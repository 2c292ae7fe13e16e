// Package fakecursor is a strict, scripted Cursor server on loopback, for tests
// and the demo. It speaks Connect over cleartext HTTP/2.
//
// Each Run opens as Cursor's does: the server asks for the request context and
// fetches every blob. The next [Script] then plays the model. Scripts write and
// read messages as protobuf JSON, the form that debug frames name them in.
//
// These are faults, which go to the report function: a request that Cursor would
// refuse, a message left unanswered, and a Run past the end of the script.
//
// Of the product it imports only the generated messages. The framing is
// connectrpc.com/connect's, so the two cannot share a mistake in it.
package fakecursor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/emptypb"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/internal/fake"
)

// Token is the only access token that the server accepts. Any other gets
// "unauthenticated", uses up no script and is no fault.
const Token = "made-up-cursor-token"

const (
	runPath    = "/agent.v1.AgentService/Run"
	modelsPath = "/agent.v1.AgentService/GetUsableModels"
)

// A Script plays one Run. When it returns, the stream ends cleanly.
type Script func(*Run)

// A step answers one Run, by script or with a raw HTTP response.
type step struct {
	script Script
	raw    http.HandlerFunc
}

// A Server is one scripted Cursor. Its methods are safe for concurrent use.
type Server struct {
	// URL is the provider's baseUrl.
	URL string

	report  func(error)
	http    *httptest.Server
	readers sync.WaitGroup

	mu     sync.Mutex
	steps  []step
	runs   []*Run
	models []string
}

// Start serves until Close. It may call report from any goroutine.
func Start(report func(fault error)) *Server {
	s := &Server{report: report}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+runPath, s.serveRun)
	mux.Handle("POST "+modelsPath, connect.NewUnaryHandler(modelsPath, s.serveModels))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_ = s.fault("no route for %s %s", r.Method, r.URL.Path) // the refusal is a plain 404
		http.NotFound(w, r)
	})
	s.http = httptest.NewUnstartedServer(mux)
	s.http.Config.Protocols = new(http.Protocols)
	s.http.Config.Protocols.SetUnencryptedHTTP2(true)
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// Close waits for the scripts that are playing, then stops the server.
func (s *Server) Close() {
	s.Runs()
	s.http.CloseClientConnections()
	s.http.Close()
	s.readers.Wait()
}

// Script appends one script for each Run to come.
func (s *Server) Script(scripts ...Script) *Server {
	for _, script := range scripts {
		s.set(func() { s.steps = append(s.steps, step{script: script}) })
	}
	return s
}

// Raw appends a Run that respond answers by itself, unchecked and unrecorded.
func (s *Server) Raw(respond http.HandlerFunc) *Server {
	return s.set(func() { s.steps = append(s.steps, step{raw: respond}) })
}

// ListModels sets the wire ids that GetUsableModels lists. With none, that call fails.
func (s *Server) ListModels(ids ...string) *Server {
	return s.set(func() { s.models = ids })
}

// Runs returns the accepted Runs, oldest first, once their scripts have ended.
func (s *Server) Runs() []*Run {
	var runs []*Run
	s.set(func() { runs = slices.Clone(s.runs) })
	for _, r := range runs {
		<-r.over
	}
	return runs
}

// Requests returns what the accepted Runs asked, oldest first, without waiting.
func (s *Server) Requests() []fake.Request {
	var requests []fake.Request
	s.set(func() {
		for _, r := range s.runs {
			requests = append(requests, r.Request)
		}
	})
	return requests
}

func (s *Server) set(change func()) *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	return s
}

// fault reports the client's mistake and returns the refusal to send.
func (s *Server) fault(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	s.report(fmt.Errorf("fake Cursor: %w", err))
	return connect.NewError(connect.CodeInvalidArgument, err)
}

func (s *Server) admit(h http.Header, want map[string]string) error {
	if h.Get("Authorization") != "Bearer "+Token {
		return connect.NewError(connect.CodeUnauthenticated, errors.New("Error"))
	}
	want["Connect-Protocol-Version"], want["X-Cursor-Client-Type"], want["X-Ghost-Mode"] = "1", "cli", "true"
	for name, value := range want {
		if got := h.Get(name); got != value {
			return s.fault("header %s is %q, want %q", name, got, value)
		}
	}
	if !strings.HasPrefix(h.Get("X-Cursor-Client-Version"), "cli-") || h.Get("X-Session-Id") == "" {
		return s.fault("X-Cursor-Client-Version or X-Session-Id is missing")
	}
	return nil
}

func (s *Server) serveModels(_ context.Context, req *connect.Request[emptypb.Empty]) (*connect.Response[agentpb.GetUsableModelsResponse], error) {
	if err := s.admit(req.Header(), map[string]string{"Content-Type": "application/proto"}); err != nil {
		return nil, err
	}
	var models []Object
	s.set(func() {
		for _, id := range s.models {
			models = append(models, Object{"modelId": id, "aliases": []string{"alias-of-" + id}})
		}
	})
	if models == nil {
		return nil, connect.NewError(connect.CodeUnavailable, errors.New("Error"))
	}
	return connect.NewResponse(build(&agentpb.GetUsableModelsResponse{}, Object{"models": models})), nil
}

func (s *Server) serveRun(w http.ResponseWriter, r *http.Request) {
	var next step
	refusal := s.admit(r.Header, map[string]string{"Content-Type": "application/connect+proto", "Te": "trailers"})
	s.set(func() {
		if refusal == nil && len(s.steps) > 0 {
			next, s.steps = s.steps[0], s.steps[1:]
		}
	})
	if next.raw != nil {
		w.Header().Set("Content-Type", "application/connect+proto")
		next.raw(w, r)
		return
	}
	connect.NewBidiStreamHandler(runPath, func(_ context.Context, conn *stream) error {
		switch {
		case refusal != nil:
			return refusal
		case next.script == nil:
			return s.fault("the script has no Run left")
		default:
			return s.play(conn, next.script)
		}
	}).ServeHTTP(w, r)
}
