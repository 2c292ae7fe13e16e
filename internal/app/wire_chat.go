package app

import (
	"opencodex/adapters/openaichat"
	"opencodex/internal/relay"
	"opencodex/internal/upstream"
)

func (w *wires) chat(endpoint *upstream.Endpoint, at *relay.Attempt) adapter {
	p, id := at.Provider, at.Model.ID
	a := &openaichat.Adapter{
		Endpoint: endpoint, Ring: w.ring, Path: p.ChatCompletionsPath,
		NoImages: !at.Model.Images, SendCacheKey: p.PromptCacheKey, TolerateEOF: p.OpenAIChatEOFTolerance,
		ReplayReasoning:      p.PreserveReasoningContentModels.Has(id),
		ReasoningPlaceholder: p.RequiresReasoningPlaceholderModels.Has(id),
		MaxCompletionTokens:  p.MaxCompletionTokensModels.Has(id),
		MistralTemplate:      p.MistralTemplateModels.Has(id),
		InlineRefs:           p.InlineSchemaRefs,
	}
	if fold := p.FoldDeveloperRoleToSystem; fold != nil {
		a.LateSystemRole = map[bool]string{true: "system", false: "developer"}[*fold]
	}
	switch {
	case p.ThinkingBudgetModels.Has(id):
		a.Thinking = openaichat.ThinkingBudget
	case p.ThinkingToggleModels.Has(id):
		a.Thinking = openaichat.ThinkingToggle
	case p.ReasoningWireFormat != "":
		a.Thinking = openaichat.GatewayObject
	}
	return a
}
