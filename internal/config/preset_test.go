package config

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/preset"
)

func TestEveryPresetIsAUsableProviderOfKnownKeys(t *testing.T) {
	for _, pre := range preset.All() {
		p := ParseProvider(pre.ID, jsontext.Value(`{}`))
		if needsURL := pre.BaseURL == ""; (p.Refusal() != nil) != needsURL || p.Adapter != pre.Adapter {
			t.Errorf("%s: adapter %s, %v", pre.ID, p.Adapter, p.Refusal())
		}
		for _, object := range []jsontext.Value{pre.AtBaseURL, pre.Quirks} {
			doc, _ := AsObject(object)
			for key := range doc.All() {
				if _, name, _ := findField(reflect.TypeFor[Provider](), key); name != key {
					t.Errorf("%s: %s is no provider key", pre.ID, key)
				}
			}
		}
	}
	if !ParseProvider(BuiltinName, jsontext.Value(`{}`)).IsBuiltin() || ParseProvider("cursor", jsontext.Value(`{}`)).BaseURL != CursorBaseURL {
		t.Error("a preset and the config disagree on a URL")
	}
}

func TestWhatTheOwnerWroteBeatsThePreset(t *testing.T) {
	p := ParseProvider("moonshot", jsontext.Value(`{"baseUrl":"https://api.moonshot.cn/v1","noTopPModels":[]}`))
	if p.BaseURL != "https://api.moonshot.cn/v1" || p.NoTopPModels.Has("kimi") || !p.NoTemperatureModels.Has("kimi") {
		t.Errorf("got %+v", p)
	}
	if p := ParseProvider("openai", jsontext.Value(`{"baseUrl":"https://llm.example/v1"}`)); p.AuthMode != AuthKey {
		t.Errorf("another URL inherited authMode %s", p.AuthMode)
	}
	if p := ParseProvider("deepseek", jsontext.Value(`{"adapter":"anthropic"}`)); p.Problem == nil || p.ReasoningEfforts != nil {
		t.Errorf("another wire inherited %s and %v", p.BaseURL, p.ReasoningEfforts)
	}
}
