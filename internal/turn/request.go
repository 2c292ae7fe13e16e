// Package turn is the neutral form of one model call, where every client
// dialect meets every provider's wire.
//
// A Request is read-only once decoded. Prepare repairs its history and lowers
// its tools for a wire, deterministically and into copies, so that request N+1
// begins with request N and providers' caches hit.
package turn

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"opencodex/internal/jsonx"
)

// A Dialect is an API that clients speak.
type Dialect string

// Responses is OpenAI's Responses API, which Codex speaks.
const Responses Dialect = "responses"

// A Request asks a model for its next turn.
type Request struct {
	Dialect  Dialect
	Model    string // as the client wrote it; the provider's own id once routed
	Messages []Message

	Tools         []Tool
	ToolChoice    ToolChoice
	ParallelCalls *bool

	Effort          Effort
	MaxOutputTokens int
	Temperature     *float64
	TopP            *float64
	Format          *Format
	CacheKey        string
	Priority        bool // the provider's faster tier

	// Compact asks for a Summary event that can stand in for the history, and no answer.
	Compact bool
	// Side marks a request that is not the agent's own work, such as a summary or
	// a review. It may only ever narrow what a provider can do on this machine.
	Side bool

	Thread string // identifies the client's conversation; may be empty
	Caller Caller
}

// A Caller is how the client identified itself. It is never sent to a vendor that did not issue it.
type Caller struct {
	Token string
}

// A Format asks for an answer in JSON; with no Schema, for any object.
type Format struct {
	Name   string
	Schema jsontext.Value
	Strict bool
}

// A Role says who speaks in a message.
type Role uint8

// The roles. System covers developer messages too, and Results holds only ResultParts.
const (
	User Role = iota
	System
	Assistant
	Results
)

// A Message is one speaker's run of parts.
type Message struct {
	Role  Role
	Parts []Part
}

// A PartKind says which fields of a Part are set.
type PartKind uint8

// The kinds of part, with their fields.
const (
	TextPart      PartKind = iota // Text
	ImagePart                     // Media
	FilePart                      // Media
	ReasoningPart                 // Text
	CallPart                      // Call
	ResultPart                    // Result
	OpaquePart                    // something that only the request's dialect understands
)

// A Part is one piece of a message.
type Part struct {
	Kind   PartKind
	Text   jsonx.Text
	Media  *Media
	Call   *Call
	Result *Result
}

// Media is an image or a document.
type Media struct {
	URL    jsonx.Text // a data: URL, or one that the provider fetches
	Detail string
	Name   string
}

// Inline splits a base64 data: URL. It reports false for any other.
func (m *Media) Inline() (mimeType string, base64 jsonx.Text, ok bool) {
	head, data, _ := m.URL.Cut(",")
	mimeType, isData := strings.CutPrefix(head.String(), "data:")
	if !isData || !strings.HasSuffix(mimeType, ";base64") {
		return "", jsonx.Text{}, false
	}
	mimeType, _, _ = strings.Cut(mimeType, ";")
	return mimeType, data, true
}

// A Result is what a call returned.
type Result struct {
	CallID string
	Parts  []Part
	Failed bool
	Loaded []Tool // tools that a search found; the model may call them from here on
}

// Say makes a text part.
func Say(text string) Part { return Part{Text: jsonx.Quote(text)} }
