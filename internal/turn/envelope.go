package turn

import (
	"encoding/base64"
	"strings"

	"opencodex/internal/jsonx"
)

// envelopePrefix opens every envelope. Clients keep envelopes in their
// histories for good, so a new layout needs a new prefix and this one stays readable.
const envelopePrefix = "ocxe1:"

// summaryIssuer marks a summary, which any provider may read.
const summaryIssuer = "summary"

// Seal packs state into a string that a client stores and sends back, so that
// the proxy itself keeps none. It labels the state; it does not hide it.
func Seal(issuer, payload string) string {
	return envelopePrefix + issuer + ":" + base64.RawURLEncoding.EncodeToString([]byte(payload))
}

// Open returns the payload of an envelope, if it is one and comes from issuer.
func Open(issuer, envelope string) (payload string, ok bool) {
	encoded, ok := strings.CutPrefix(envelope, envelopePrefix+issuer+":")
	if !ok {
		return "", false
	}
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	return string(data), err == nil
}

// SealSummary packs a compaction summary.
func SealSummary(summary jsonx.Text) string { return Seal(summaryIssuer, summary.String()) }

// OpenSummary unpacks a compaction item as the text that replaces the history.
// It reports false for one that another service made.
func OpenSummary(envelope string) (jsonx.Text, bool) {
	summary, ok := Open(summaryIssuer, envelope)
	if !ok {
		return jsonx.Quote("The earlier part of this conversation was compacted by another provider, and its summary " +
			"cannot be read here. Look at the workspace, or ask the user, for what you need from it."), false
	}
	return Handover(jsonx.Quote(summary)), true
}

// Handover introduces a summary to the model that goes on from it.
func Handover(summary jsonx.Text) jsonx.Text {
	return jsonx.Join("\n\n", jsonx.Quote("The earlier part of this conversation was replaced by the notes below, "+
		"to save room. What they describe as done is done: carry on from there."), summary)
}
