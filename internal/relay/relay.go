// Package relay runs a turn: it routes the request, fits it to the model and
// makes the attempt. What every provider's answer must satisfy is enforced
// here, once: one ending, unique call ids, and a token count.
//
// A turn keeps the config snapshot that it began with.
package relay

import (
	"context"
	"fmt"
	"time"

	"opencodex/debugring"
	"opencodex/internal/catalog"
	"opencodex/internal/config"
	"opencodex/internal/credential"
	"opencodex/internal/route"
	"opencodex/internal/turn"
)

// An Attempt is everything that one call to a provider depends on.
type Attempt struct {
	Config   *config.Snapshot
	Provider *config.Provider
	Adapter  string
	Model    catalog.Model
	Key      string
}

// A Record describes a turn that has ended. It holds none of the turn's text.
type Record struct {
	Dialect        turn.Dialect
	RequestedModel string
	Provider       string // empty if routing failed
	Model          string
	Started        time.Time
	FirstOutput    time.Duration // 0 if there was none
	Duration       time.Duration
	Usage          turn.Usage
	Err            *turn.Error
}

// A Relay is a turn.Streamer over all configured providers.
type Relay struct {
	Config      func() *config.Snapshot
	Known       route.Known
	Credentials *credential.Source
	Adapter     func(*Attempt) (turn.Streamer, error)
	Ring        *debugring.Ring
	Ended       func(*Record)
}

// Stream implements turn.Streamer.
func (r *Relay) Stream(ctx context.Context, req *turn.Request) turn.Stream {
	return func(yield func(turn.Event, error) bool) {
		rec := &Record{Dialect: req.Dialect, RequestedModel: fmt.Sprintf("%.200s", req.Model), Started: time.Now(), Err: turn.AsError(context.Canceled)}
		defer func() {
			rec.Duration = time.Since(rec.Started)
			r.Ended(rec)
		}()
		for ev, err := range r.run(ctx, req, rec) {
			switch {
			case err != nil:
				rec.Err = turn.AsError(err)
			case ev.Kind == turn.Finish:
				rec.Usage, rec.Err = ev.End.Usage, nil
			case ev.Kind.Output() && rec.FirstOutput == 0:
				rec.FirstOutput = time.Since(rec.Started)
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}

func (r *Relay) run(ctx context.Context, req *turn.Request, rec *Record) turn.Stream {
	cfg := r.Config()
	target, err := route.Resolve(cfg, r.Known, req.Model)
	if err != nil {
		return turn.Fail(err)
	}
	p := target.Provider
	rec.Provider, rec.Model = p.Name, target.Model
	at := &Attempt{Config: cfg, Provider: p, Adapter: p.AdapterFor(target.Model), Model: catalog.Describe(cfg, p, target.Model)}
	if at.Key, err = r.Credentials.Key(ctx, p, req.Caller.Token); err != nil {
		return turn.Fail(err)
	}
	adapter, err := r.Adapter(at)
	if err != nil {
		return turn.Fail(err)
	}
	send := func(req *turn.Request) turn.Stream {
		return framed(r.Ring, at, settled(req, turn.Complete(adapter.Stream(ctx, fit(req, at)))))
	}
	if req.Compact {
		return summarised(req, send)
	}
	return send(req)
}
