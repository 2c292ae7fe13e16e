package config

import (
	"slices"
	"strings"
	"testing"
)

func TestDotsWithinNamesAreRecognised(t *testing.T) {
	doc, err := ParseDocument([]byte(`{"odd":{"a.b":1},"apiKeys":[{}],"providers":{"z":{"modelCosts":{"gpt-4":{}},
		"modelContextWindows":{"gpt-4":1},"modelReasoningEffortMap":{"gpt-5":{},"gpt-5.2":{}}},"x.ai":{}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, keys := range []string{
		"port", "odd a.b", "odd c d", "apiKeys 0 name", "claudeCode modelMap claude-3.5",
		"providers z.ai baseUrl", "providers x.ai", "providers x.ai odd", "providers z odd", "providers new.one",
		"providers z modelContextWindows gpt-4.1", "providers z modelCosts gpt-4.1 input", "providers z modelCosts gpt-4.1",
		"providers z modelReasoningEffortMap gpt-5.2 high", "providers z modelReasoningEffortMap gpt-5.1",
	} {
		want := strings.Fields(keys)
		if path, err := doc.Path(strings.Join(want, ".")); err != nil || !slices.Equal(path.keys, want) {
			t.Errorf("%s was read as %q, %v", keys, path.keys, err)
		}
	}
	if path, _ := doc.Path(`providers.z\.ai`); !slices.Equal(path.keys, []string{"providers", "z.ai"}) {
		t.Errorf("an escaped dot gave %q", path.keys)
	}
}
