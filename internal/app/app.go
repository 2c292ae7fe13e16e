// Package app wires the packages into a running proxy, and owns the order in which it stops.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"opencodex/debugring"
	"opencodex/internal/access"
	"opencodex/internal/catalog"
	"opencodex/internal/config"
	"opencodex/internal/credential"
	"opencodex/internal/relay"
	"opencodex/internal/turn"
	"opencodex/internal/upstream"
	"opencodex/management"
	"opencodex/proxy"
)

// Options say how to start.
type Options struct {
	Version string
	Getenv  func(string) string
	Environ []string // what native exec passes on, less the secrets
	Port    *int     // beats the config's; 0 picks a free one
	Log     zerolog.Logger
	Frames  io.Writer // gets a copy of each debug frame
}

// An App is a proxy that is listening.
type App struct {
	Store *config.Store

	opts                   Options
	listener               net.Listener
	handler                http.Handler
	transport, cleartextH2 *http.Transport
	started                time.Time
}

// Listen loads the config and takes the port. Serve must follow.
func Listen(ctx context.Context, opts Options) (*App, error) {
	home, err := config.Home(opts.Getenv)
	if err != nil {
		return nil, err
	}
	store, err := config.Open(home)
	if err != nil {
		return nil, err
	}
	cfg := store.Snapshot()
	if !access.IsLoopback(cfg.Hostname) {
		return nil, fmt.Errorf("hostname %q would let other machines use your providers; set it to 127.0.0.1 in %s", cfg.Hostname, store.Path())
	}
	address := net.JoinHostPort(cfg.Hostname, strconv.Itoa(*cmp.Or(opts.Port, &cfg.Port)))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; if opencodex is not already running there, choose another port with --port", err)
	}
	for _, problem := range cfg.AllProblems() {
		opts.Log.Warn().Err(problem).Msg("config")
	}
	a := &App{Store: store, opts: opts, listener: listener, transport: upstream.NewTransport(), cleartextH2: upstream.NewH2CTransport(), started: time.Now()}
	a.handler = a.routes(home)
	return a, nil
}

func (a *App) routes(home string) http.Handler {
	log, ring := a.opts.Log, debugring.New(a.opts.Getenv, a.opts.Frames)
	token, err := management.LoadToken(home, a.opts.Getenv)
	if err != nil {
		log.Warn().Err(err).Msg("the management API is off")
	}
	credentials := &credential.Source{Getenv: a.opts.Getenv, Home: home, Transport: a.transport}
	wires := &wires{
		transport: a.transport, cleartextH2: a.cleartextH2, ring: ring, credentials: credentials, log: log,
		gate: a.openGate(home, ring, token),
	}
	models := catalog.New(wires.discover)
	turns := &relay.Relay{
		Config: a.Store.Snapshot, Known: models.Known, Credentials: credentials, Adapter: wires.streamer, Ring: ring,
		Ended: func(rec *relay.Record) { logTurn(log, rec) },
	}

	routes := http.NewServeMux()
	routes.Handle("GET /healthz", a.health("ok"))
	routes.Handle("GET /readyz", a.health("ready"))
	routes.Handle("/api/", management.New(management.Options{Store: a.Store, Ring: ring, Token: token, LoopbackBind: true}))
	routes.Handle("/", proxy.New(proxy.Options{
		Config: a.Store.Snapshot, Relay: turns, Catalog: models, LoopbackBind: true,
		Rejected: func(d turn.Dialect, err *turn.Error) { logTurn(log, &relay.Record{Dialect: d, Err: err}) },
	}))
	return routes
}

// URL is where the proxy listens.
func (a *App) URL() string { return "http://" + a.listener.Addr().String() }

// lastWords is how long turns that outlast the drain get to end their commands and tell their clients.
const lastWords = 4 * time.Second

// Serve runs until ctx ends. Then it takes no new requests, gives running turns
// shutdownTimeoutMs to finish, and fails the rest so that their clients retry.
func (a *App) Serve(ctx context.Context) error {
	turns, endTurns := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer a.transport.CloseIdleConnections()
	defer a.cleartextH2.CloseIdleConnections()
	defer endTurns(nil)

	background.Go(func() {
		report := func(err error) { a.opts.Log.Warn().Err(err).Msg("config") }
		if err := a.Store.Watch(turns, report); err != nil {
			a.opts.Log.Warn().Err(err).Msg("edits of config.json will need a restart")
		}
	})
	base, sockets := proxy.WithSockets(turns)
	server := &http.Server{
		Handler:           a.handler,
		BaseContext:       func(net.Listener) context.Context { return base },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          stdlog.New(a.opts.Log, "", 0),
	}
	failed := make(chan error, 1)
	background.Go(func() { failed <- server.Serve(a.listener) })
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	drain := a.Store.Snapshot().ShutdownTimeout
	cutOff := time.AfterFunc(drain, func() {
		endTurns(&turn.Error{Kind: turn.Unreachable, Status: http.StatusServiceUnavailable, Message: "opencodex is shutting down"})
	})
	defer cutOff.Stop()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain+lastWords)
	defer cancel()
	sockets.Drain()
	defer sockets.Wait(deadline)
	if err := server.Shutdown(deadline); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
