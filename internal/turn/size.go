package turn

const (
	bytesPerToken = 4
	mediaTokens   = 1500 // providers charge by the pixel, not by the byte
	partOverhead  = 32
)

// Tokens estimates the tokens in so many bytes of text.
func Tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

// EstimateTokens estimates the request's input tokens.
func (r *Request) EstimateTokens() int { return Tokens(r.size(false)) }

// Size estimates the bytes that the request takes on a wire.
func (r *Request) Size() int { return r.size(true) }

func (r *Request) size(wire bool) int {
	n := toolsSize(r.Tools)
	for _, m := range r.Messages {
		n += partsSize(m.Parts, wire)
	}
	return n
}

func toolsSize(tools []Tool) (n int) {
	for i := range tools {
		n += 2*partOverhead + len(tools[i].Name) + tools[i].Description.Len() + len(tools[i].Schema)
	}
	return n
}

func partsSize(parts []Part, wire bool) (n int) {
	for _, p := range parts {
		n += partOverhead + p.Text.Len()
		switch {
		case p.Media != nil && wire:
			n += p.Media.URL.Len()
		case p.Media != nil:
			n += mediaTokens * bytesPerToken
		case p.Call != nil:
			n += partOverhead + len(p.Call.Name) + len(p.Call.Args)
		case p.Result != nil:
			n += partsSize(p.Result.Parts, wire) + toolsSize(p.Result.Loaded)
		}
	}
	return n
}
