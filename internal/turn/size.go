package turn

const (
	bytesPerToken = 4
	mediaTokens   = 1500 // providers charge by the pixel, not by the byte
	partOverhead  = 32
)

// Tokens estimates the tokens in so many bytes of text.
func Tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

// EstimateTokens estimates the request's input tokens.
func (r *Request) EstimateTokens() int { return Tokens(r.Size()) }

// Size estimates the request as bytes of text. An image or file counts as the text that costs as much.
func (r *Request) Size() int {
	n := toolsSize(r.Tools)
	for _, m := range r.Messages {
		n += partsSize(m.Parts)
	}
	return n
}

func toolsSize(tools []Tool) (n int) {
	for i := range tools {
		n += 2*partOverhead + len(tools[i].Name) + tools[i].Description.Len() + len(tools[i].Schema)
	}
	return n
}

func partsSize(parts []Part) (n int) {
	for _, p := range parts {
		n += partOverhead + p.Text.Len()
		switch {
		case p.Media != nil:
			n += mediaTokens * bytesPerToken
		case p.Call != nil:
			n += partOverhead + len(p.Call.Name) + len(p.Call.Args)
		case p.Result != nil:
			n += partsSize(p.Result.Parts) + toolsSize(p.Result.Loaded)
		}
	}
	return n
}
