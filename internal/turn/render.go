package turn

import (
	"strconv"
	"strings"

	"opencodex/internal/jsonx"
)

// Text joins the parts of one kind with sep.
func Text(parts []Part, kind PartKind, sep string) jsonx.Text {
	texts := make([]jsonx.Text, 0, 4)
	for _, p := range parts {
		if p.Kind == kind && !p.Text.IsZero() {
			texts = append(texts, p.Text)
		}
	}
	return jsonx.Join(sep, texts...)
}

// Has reports whether any part is of that kind.
func Has(parts []Part, kind PartKind) bool {
	for i := range parts {
		if parts[i].Kind == kind {
			return true
		}
	}
	return false
}

// HasMedia reports whether any part is an image or a file.
func HasMedia(parts []Part) bool { return Has(parts, ImagePart) || Has(parts, FilePart) }

// Tagged wraps text in a tag, which may have attributes, for a wire that has no role or block for it.
func Tagged(tag string, text jsonx.Text) jsonx.Text {
	name, _, _ := strings.Cut(tag, " ")
	return jsonx.Join("\n", jsonx.Quote("<"+tag+">"), text, jsonx.Quote("</"+name+">"))
}

// Document is the text that stands for an attached document, which may have no title.
func Document(title string, text jsonx.Text) jsonx.Text {
	if title == "" {
		return Tagged("document", text)
	}
	return Tagged("document title="+strconv.Quote(title), text)
}

// LateSystem is the user text that stands for a system message in mid-history.
// Moving the message to the front instead would spoil the provider's cache.
func LateSystem(parts []Part) Part {
	return Part{Text: Tagged("system-message", Text(parts, TextPart, "\n\n"))}
}

// TextOnly is the result for a wire whose results hold only text, and never
// none. Its media go in ResultMedia.
func (r *Result) TextOnly() jsonx.Text {
	text := Text(r.Parts, TextPart, "\n")
	switch {
	case !text.IsZero():
		return text
	case HasMedia(r.Parts):
		return jsonx.Quote("The output is attached to the next message.")
	}
	return jsonx.Quote("(no output)")
}

// ResultMedia gathers the media of a Results message, each result's under a line that names its call.
func ResultMedia(results []Part) (parts []Part) {
	for _, r := range results {
		if !HasMedia(r.Result.Parts) {
			continue
		}
		parts = append(parts, Say("Attached output of tool call "+r.Result.CallID+":"))
		for _, p := range r.Result.Parts {
			if p.Media != nil {
				parts = append(parts, p)
			}
		}
	}
	return parts
}
