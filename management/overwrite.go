package management

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/config"
	"opencodex/internal/destination"
	"opencodex/internal/jsonx"
)

var (
	// keptKeys survive an overwrite that leaves them out. nativeLocalExec is
	// not among them and its sandbox is, so forgetting a key never adds power.
	keptKeys = []string{
		"alias", "modelAliases", "modelDisplayNames", "modelCosts", "contextWindow", "modelCapabilities",
		"requestPacing", "autoReviewModel", "autoReviewModelOverrides",
		"pinnedReasoningEffort", "modelPinnedReasoningEfforts", "nativeExecSandbox",
	}
	// secretKeys survive too, as no GET returns them to be sent back, but they
	// never follow a provider to another origin.
	secretKeys = []string{"apiKey", "apiKeyPool", "headers"}
	// mergedKeys survive model by model.
	mergedKeys = []string{"modelContextWindows", "modelAutoCompactTokenLimits"}
	// reportKeys are part of a GET's row and say nothing when sent back.
	reportKeys = []string{"name", "hasApiKey", "hasHeaders", "problem"}
)

// overwrite returns the entry to save when sent replaces stored, which is
// empty for a new provider. Sending null removes a key that would survive.
func overwrite(stored, sent *config.Document) *config.Document {
	out, _ := config.AsObject(sent.JSON())
	sameOrigin := destination.SameOrigin(stored.Text("baseUrl"), sent.Text("baseUrl"))
	for _, key := range slices.Concat(secretKeys, keptKeys, mergedKeys) {
		switch {
		case sent.Has(key):
			if slices.Contains(mergedKeys, key) {
				out.Set(key, mergeModels(stored.Get(key), sent.Get(key)))
			}
		case sent.Get(key) != nil:
			out.Delete(key)
		case stored.Has(key) && (sameOrigin || !slices.Contains(secretKeys, key)):
			out.Set(key, stored.Get(key))
		}
	}
	for _, key := range reportKeys {
		out.Delete(key)
	}
	if key, pool := sent.Text("apiKey"), out.List("apiKeyPool"); key != "" && len(pool) > 0 {
		out.Set("apiKeyPool", jsonx.Marshal(joinPool(pool, key)))
	}
	return out
}

// mergeModels lays one {model: value} object over another; null removes a model.
func mergeModels(stored, sent jsontext.Value) jsontext.Value {
	all, _ := config.AsObject(stored)
	changes, _ := config.AsObject(sent)
	for model, value := range changes.All() {
		all.Set(model, value)
	}
	var out config.Document
	for model, value := range all.All() {
		if all.Has(model) {
			out.Set(model, value)
		}
	}
	return out.JSON()
}

func joinPool(pool []jsontext.Value, key string) []jsontext.Value {
	for _, raw := range pool {
		if entry, _ := config.AsObject(raw); entry.Text("key") == key {
			return pool
		}
	}
	return append(pool, jsonx.Marshal(config.NewPoolKey(key, "")))
}
