package fake

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// A Reply answers one request. It streams Reasoning, Text and Calls, in that
// order and in fragments, unless Compute, Status or Raw is set.
type Reply struct {
	Reasoning string
	Text      string
	Calls     []Call
	// Usage is not sent when it is zero.
	Usage Usage
	// Finish is the wire's own finish reason. Empty means a normal end.
	Finish string

	// Header is added to the response.
	Header http.Header
	// Status, when set, is sent with Body in place of a stream. An empty Body
	// becomes an error in the wire's own form.
	Status int
	Body   string

	// Raw is sent verbatim as the whole event stream.
	Raw string

	// Pause holds the stream until the channel closes: after the first
	// fragment, or after Raw. The client leaving or the test ending also ends it.
	Pause <-chan struct{}

	// Compute, when set, supplies the reply. It runs on the server's goroutine.
	Compute func(Request) Reply
}

// A Call is a tool call. Args is JSON text.
type Call struct {
	ID, Name, Args string
}

// Usage counts tokens. Input includes Cached, and Output includes Reasoning.
type Usage struct {
	Input, Cached, Output, Reasoning int
}

// A Request is a turn that a provider accepted.
type Request struct {
	Body   []byte
	Header http.Header

	Model    string
	Tools    []Tool
	Messages []Message
}

// A Tool is a function on offer.
type Tool struct {
	Name, Description string
	Parameters        json.RawMessage
}

// A Message is one entry of the history.
type Message struct {
	// Role is "system", "developer", "user", "assistant" or "tool".
	Role string
	// Text is the text parts joined by newlines. A tool message has Results instead.
	Text      string
	Reasoning string
	Images    []string // URLs
	Calls     []Call
	Results   []Result
}

// A Result is the outcome of the call whose ID is CallID.
type Result struct {
	CallID, Text string
}

// Tool returns the first tool whose name ends in suffix, which finds a
// namespaced tool however its prefix is spelt.
func (r Request) Tool(suffix string) (Tool, bool) {
	i := slices.IndexFunc(r.Tools, func(t Tool) bool { return strings.HasSuffix(t.Name, suffix) })
	if i < 0 {
		return Tool{}, false
	}
	return r.Tools[i], true
}

// Results returns every tool result in the history, in order.
func (r Request) Results() []Result {
	var results []Result
	for _, m := range r.Messages {
		results = append(results, m.Results...)
	}
	return results
}

// Text returns the text of the messages with this role, joined by newlines.
func (r Request) Text(role string) string {
	var texts []string
	for _, m := range r.Messages {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n")
}
