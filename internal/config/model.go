package config

import "cmp"

// AdapterFor returns the adapter that serves one of the provider's models.
func (p *Provider) AdapterFor(model string) string { return cmp.Or(p.ModelAdapters[model], p.Adapter) }
