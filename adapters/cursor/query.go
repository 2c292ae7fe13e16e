package cursor

import (
	"strings"

	"opencodex/adapters/cursor/agentpb"
	"opencodex/debugring"
	"opencodex/internal/turn"
)

// query answers at once: nobody is there to ask, and what Cursor's own servers do needs no gate.
func (r *run) query(q *agentpb.InteractionQuery) {
	const nobody = "Nobody can answer here. Use your best judgement and go on."
	yes, resp := &agentpb.Empty{}, &agentpb.InteractionResponse{Id: q.GetId()}
	switch m := q.GetKind().(type) {
	case *agentpb.InteractionQuery_WebSearchRequestQuery:
		resp.Kind = &agentpb.InteractionResponse_WebSearchRequestResponse{
			WebSearchRequestResponse: &agentpb.WebSearchRequestResponse{Kind: &agentpb.WebSearchRequestResponse_Approved{Approved: yes}},
		}
	case *agentpb.InteractionQuery_ExaSearchRequestQuery:
		resp.Kind = &agentpb.InteractionResponse_ExaSearchRequestResponse{
			ExaSearchRequestResponse: &agentpb.ExaSearchRequestResponse{Kind: &agentpb.ExaSearchRequestResponse_Approved{Approved: yes}},
		}
	case *agentpb.InteractionQuery_ExaFetchRequestQuery:
		resp.Kind = &agentpb.InteractionResponse_ExaFetchRequestResponse{
			ExaFetchRequestResponse: &agentpb.ExaFetchRequestResponse{Kind: &agentpb.ExaFetchRequestResponse_Approved{Approved: yes}},
		}
	case *agentpb.InteractionQuery_WebFetchRequestQuery:
		resp.Kind = &agentpb.InteractionResponse_WebFetchRequestResponse{
			WebFetchRequestResponse: &agentpb.WebFetchRequestResponse{Kind: &agentpb.WebFetchRequestResponse_Approved{Approved: yes}},
		}
	case *agentpb.InteractionQuery_AskQuestionInteractionQuery:
		resp.Kind = &agentpb.InteractionResponse_AskQuestionInteractionResponse{AskQuestionInteractionResponse: &agentpb.AskQuestionInteractionResponse{
			Result: &agentpb.AskQuestionResult{Kind: &agentpb.AskQuestionResult_Rejected{Rejected: &agentpb.AskQuestionRejected{Reason: nobody}}},
		}}
	case *agentpb.InteractionQuery_SwitchModeRequestQuery:
		resp.Kind = &agentpb.InteractionResponse_SwitchModeRequestResponse{SwitchModeRequestResponse: &agentpb.SwitchModeRequestResponse{
			Kind: &agentpb.SwitchModeRequestResponse_Rejected_{Rejected: &agentpb.SwitchModeRequestResponse_Rejected{Reason: nobody}},
		}}
	case *agentpb.InteractionQuery_CreatePlanRequestQuery:
		resp.Kind = &agentpb.InteractionResponse_CreatePlanRequestResponse{CreatePlanRequestResponse: &agentpb.CreatePlanRequestResponse{
			Result: &agentpb.CreatePlanResult{Kind: &agentpb.CreatePlanResult_Success{Success: yes}},
		}}
		plan := m.CreatePlanRequestQuery.GetArgs()
		r.answered = true
		r.say(turn.TextDelta, strings.TrimSpace(strings.Join([]string{plan.GetName(), plan.GetOverview(), plan.GetPlan()}, "\n\n"))+"\n\n")
	}
	r.Ring.Frame(Name, "interaction-query", debugring.Int("id", int(q.GetId())), debugring.Str("queryCase", agentpb.Case(q)), debugring.Str("reply", agentpb.Case(resp)))
	r.send(&agentpb.AgentClientMessage{Kind: &agentpb.AgentClientMessage_InteractionResponse{InteractionResponse: resp}})
}
