package config

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/destination"
	"opencodex/internal/jsonx"
	"opencodex/internal/preset"
)

// withPreset fills in what an entry leaves out from the preset of its name.
// What the owner wrote always wins, and an entry on another wire inherits nothing.
func withPreset(name string, raw jsontext.Value) jsontext.Value {
	p, known := preset.Find(name)
	entry, isObject := AsObject(raw)
	if !known || !isObject || entry.Has("adapter") && canonicalAdapter(strings.ToLower(entry.Text("adapter"))) != p.Adapter {
		return raw
	}
	defaults := []jsontext.Value{jsonx.Marshal(map[string]string{"adapter": p.Adapter, "baseUrl": p.BaseURL}), p.Quirks}
	if !entry.Has("baseUrl") || strings.TrimSuffix(entry.Text("baseUrl"), "/") == p.BaseURL {
		defaults = append(defaults, p.AtBaseURL)
	}
	for _, object := range defaults {
		doc, _ := AsObject(object)
		for key, value := range doc.All() {
			if !entry.Has(key) {
				entry.Set(key, value)
			}
		}
	}
	return entry.JSON()
}

// AtPreset reports whether p is at the origin that its preset gives.
func (p *Provider) AtPreset() bool {
	known, _ := preset.Find(p.Name)
	return destination.SameOrigin(known.BaseURL, p.BaseURL)
}

func canonicalAdapter(name string) string {
	if name == "azure" {
		return AdapterAzure
	}
	return name
}
