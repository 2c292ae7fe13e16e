package e2e

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"opencodex/internal/fake"
)

const callerKey = "made-up-caller-key"

// sdk is the official client's Responses service, built so that it reads no environment variable.
func (p *proxy) sdk() *responses.ResponseService {
	return new(responses.NewResponseService(option.WithBaseURL(p.URL+"/v1/"), option.WithAPIKey(callerKey), option.WithMaxRetries(0)))
}

func question(text string) responses.ResponseNewParams {
	return responses.ResponseNewParams{Model: model, Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(text)}}
}

// A streamed turn is what the SDK made of a stream.
type streamed struct {
	kinds []string // event types, with repeats folded
	text  string   // the deltas, joined
	final responses.Response
}

// stream reads a whole turn, calling midStream, if set, after the first text delta.
func (p *proxy) stream(params responses.ResponseNewParams, midStream func()) streamed {
	p.t.Helper()
	events := p.sdk().NewStreaming(bounded(p.t), params)
	defer events.Close()
	var got streamed
	for n := int64(0); events.Next(); n++ {
		event := events.Current()
		if event.SequenceNumber != n {
			p.t.Errorf("event %d, %s, has the sequence number %d", n, event.Type, event.SequenceNumber)
		}
		got.kinds = append(got.kinds, strings.TrimPrefix(event.Type, "response."))
		got.final = event.Response
		if event.Type == "response.output_text.delta" {
			if got.text == "" && midStream != nil {
				midStream()
			}
			got.text += event.Delta
		}
	}
	check(p.t, events.Err())
	got.kinds = slices.Compact(got.kinds)
	return got
}

func (s streamed) wantAnswer(t *testing.T, answer string) {
	t.Helper()
	if s.text != answer || s.final.OutputText() != answer || s.final.Status != responses.ResponseStatusCompleted {
		t.Errorf("streamed %q and ended %q with %q, want %q completed", s.text, s.final.Status, s.final.OutputText(), answer)
	}
}

func TestOpenAISDKReadsAWholeResponse(t *testing.T) {
	t.Parallel()
	call := fake.Call{ID: "call_1", Name: "weather", Args: `{"city":"Zürich"}`}
	usage := fake.Usage{Input: 20, Cached: 8, Output: 9, Reasoning: 4}
	p, upstream := startChat(t, fake.Reply{Reasoning: "Look it up.", Text: awkward, Calls: []fake.Call{call}, Usage: usage})
	params := question(awkward)
	params.Instructions = openai.String("Be brief.")
	params.Tools = []responses.ToolUnionParam{responses.ToolParamOfFunction("weather", object{"type": "object"}, false)}
	resp, err := p.sdk().New(bounded(t), params)
	check(t, err)

	if resp.OutputText() != awkward || resp.Status != responses.ResponseStatusCompleted {
		t.Fatalf("the response is %s", resp.RawJSON())
	}
	item := resp.Output[len(resp.Output)-1].AsFunctionCall()
	if item.CallID == "" || item.Name != call.Name || item.Arguments != call.Args {
		t.Errorf("the last item is %s, want %+v", item.RawJSON(), call)
	}
	u := resp.Usage
	got := fake.Usage{
		Input: int(u.InputTokens), Cached: int(u.InputTokensDetails.CachedTokens),
		Output: int(u.OutputTokens), Reasoning: int(u.OutputTokensDetails.ReasoningTokens),
	}
	if got != usage || u.TotalTokens != 29 {
		t.Errorf("usage = %s, want %+v", u.RawJSON(), usage)
	}
	sent := received(t, upstream, 1)[0]
	if sent.Model != "coder" || sent.Text("system") != "Be brief." || sent.Text("user") != awkward {
		t.Errorf("the provider got %s", sent.Body)
	}
	wantNoText(t, "the provider's headers", toJSON(sent.Header), callerKey)
}

func TestOpenAISDKSeesTheFullEventSequence(t *testing.T) {
	t.Parallel()
	p, _ := startChat(t, fake.Reply{Text: awkward})
	got := p.stream(question("Hello."), nil)
	got.wantAnswer(t, awkward)
	want := strings.Fields(`created in_progress output_item.added content_part.added output_text.delta
		output_text.done content_part.done output_item.done completed`)
	if !slices.Equal(got.kinds, want) {
		t.Errorf("events = %v, want %v", got.kinds, want)
	}
}

func TestOpenAISDKReadsAProvidersFailure(t *testing.T) {
	t.Parallel()
	p, _ := startChat(t, fake.Reply{Status: http.StatusServiceUnavailable, Body: `{"error":{"message":"the model is loading"}}`})
	_, err := p.sdk().New(bounded(t), question("Hello."))
	failure, ok := errors.AsType[*openai.Error](err)
	if !ok || failure.StatusCode != http.StatusServiceUnavailable {
		t.Fatalf("error = %v, want a 503", err)
	}
	wantText(t, "the message", failure.Message, "the model is loading")
}
