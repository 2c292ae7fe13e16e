package catalog

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"opencodex/internal/config"
	"opencodex/internal/turn"
)

const (
	discoveryTimeout = 3 * time.Second // Codex waits 5 s for its catalog
	failureTTL       = 30 * time.Second
	maxDiscovered    = 2000
)

// Discover asks a provider for its models.
type Discover func(ctx context.Context, cfg *config.Snapshot, p *config.Provider) ([]turn.ModelInfo, error)

// A Catalog lists models. It caches what providers say, and works without that cache.
type Catalog struct {
	discover Discover

	mu    sync.Mutex
	lists map[string]fetched // by provider name
}

type fetched struct {
	source
	models  []turn.ModelInfo
	expires time.Time
}

// source is what a provider's list depends on.
type source struct{ adapter, baseURL, key string }

func sourceOf(p *config.Provider) source { return source{p.Adapter, p.BaseURL, p.APIKey} }

// New makes a Catalog.
func New(discover Discover) *Catalog {
	return &Catalog{discover: discover, lists: map[string]fetched{}}
}

func (c *Catalog) cached(p *config.Provider) fetched {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.lists[p.Name]; f.source == sourceOf(p) && asksProvider(p) {
		return f
	}
	return fetched{}
}

func asksProvider(p *config.Provider) bool { return p.LiveModels == nil || *p.LiveModels }

// live returns the provider's own list, or the last one that it gave.
func (c *Catalog) live(ctx context.Context, cfg *config.Snapshot, p *config.Provider) []turn.ModelInfo {
	f := c.cached(p)
	if !asksProvider(p) || time.Now().Before(f.expires) {
		return f.models
	}
	bounded, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	models, err := c.discover(bounded, cfg, p)
	switch {
	case ctx.Err() != nil:
		return f.models
	case err != nil:
		f = fetched{sourceOf(p), f.models, time.Now().Add(min(failureTTL, cfg.ModelCacheTTL))}
	default:
		f = fetched{sourceOf(p), models[:min(len(models), maxDiscovered)], time.Now().Add(cfg.ModelCacheTTL)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lists[p.Name] = f
	maps.DeleteFunc(c.lists, func(name string, _ fetched) bool { return name != p.Name && cfg.Provider(name) == nil })
	return f.models
}

// Known returns the ids of p that are known without asking it now.
func (c *Catalog) Known(cfg *config.Snapshot, p *config.Provider) []string {
	ids := Configured(cfg, p)
	for _, m := range c.cached(p).models {
		ids = append(ids, m.ID)
	}
	return ids
}

// List returns the models of every usable provider, the default provider's first, and then the combos. Hidden ones are marked.
func (c *Catalog) List(ctx context.Context, cfg *config.Snapshot) []Model {
	lists := make([][]Model, len(cfg.Providers)+1)
	var wg sync.WaitGroup
	for i, p := range cfg.Providers {
		if !p.Usable() {
			continue
		}
		place := i + 1
		if p.Name == cfg.DefaultProvider {
			place = 0
		}
		wg.Go(func() { lists[place] = merge(cfg, p, c.live(ctx, cfg, p)) })
	}
	wg.Wait()
	models := slices.Concat(lists...)
	return append(models, combos(cfg, models)...)
}

// Visible is List without the hidden models.
func (c *Catalog) Visible(ctx context.Context, cfg *config.Snapshot) []Model {
	return slices.DeleteFunc(c.List(ctx, cfg), func(m Model) bool { return m.Hidden })
}
