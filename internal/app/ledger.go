package app

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"time"

	"opencodex/internal/config"
	"opencodex/internal/relay"
	"opencodex/internal/usage"
)

func (a *App) openLedger() *usage.Ledger {
	return usage.New(usage.Options{
		Home: a.Home, Now: time.Now, Log: a.opts.Log,
		MaxBytes: func() int64 { return a.Store.Snapshot().UsageLedgerMaxBytes },
		Prices:   func(provider, model string) (usage.Price, bool) { return pricesIn(a.Store.Snapshot())(provider, model) },
	})
}

func pricesIn(cfg *config.Snapshot) usage.Prices {
	return func(provider, model string) (usage.Price, bool) {
		p := cfg.Provider(provider)
		if p == nil {
			return usage.Price{}, false
		}
		cost, ok := p.ModelCosts[model]
		return usage.Price(cost), ok
	}
}

// rowOf prices a turn by the config that it began with.
func rowOf(rec *relay.Record) *usage.Row {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	millis := func(d time.Duration) float64 { return float64(d.Milliseconds()) }
	model := func(name string) string { return fmt.Sprintf("%.200s", name) } // the client chose it
	row := &usage.Row{
		RequestID: fmt.Sprintf("ocx-%x", id), Timestamp: rec.Started.UnixMilli(),
		Provider: cmp.Or(rec.Provider, usage.Unknown), Model: cmp.Or(model(rec.Model), usage.Unknown),
		RequestedModel: rec.RequestedModel, ResolvedModel: model(rec.Model), InboundProtocol: string(rec.Dialect), ConversationID: rec.Thread,
		Status: rec.Status(), DurationMs: millis(rec.Duration), UsageStatus: "unreported",
	}
	if rec.FirstOutput > 0 {
		row.FirstOutputMs = new(millis(rec.FirstOutput))
	}
	for i, at := range rec.Attempts {
		row.Attempts = append(row.Attempts, usage.Attempt{
			Ordinal: i + 1, Provider: at.Provider, Model: model(at.Model), Adapter: at.Adapter, Status: at.Status, DurationMs: millis(at.Duration), SendCount: 1,
		})
	}
	if rec.Err != nil {
		row.ErrorCode = string(rec.Err.Kind)
	}
	if u := rec.Usage; u.Total() != 0 {
		count := func(n int) int64 { return min(max(0, int64(n)), usage.MaxTokens) } // the provider chose it
		row.Usage = usage.Tokens{
			Input: count(u.Input), Output: count(u.Output), Reasoning: count(u.Reasoning),
			Cached: count(u.CacheRead), CacheRead: count(u.CacheRead), CacheWrite: count(u.CacheWrite),
		}
		row.TotalTokens, row.Cost = row.Usage.Input+row.Usage.Output, pricesIn(rec.Config).Cost(rec.Provider, rec.Model, row.Usage)
		if row.UsageStatus = "reported"; u.Estimated {
			row.UsageStatus = "estimated"
		}
	}
	return row
}
