package turn

import (
	"encoding/base64"
	"image"
	_ "image/gif"  // clients send it
	_ "image/jpeg" // clients send it
	_ "image/png"  // clients send it
	"strings"

	_ "golang.org/x/image/webp" // clients send it
)

// Inspect reads an inline image's true type and size from its header.
// If that is in no known format, it gives the stated type and no size.
func (m *Media) Inspect() (mimeType string, width, height int) {
	mimeType, data, _ := m.Inline()
	header, format, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data.String())))
	if err != nil {
		return mimeType, 0, 0
	}
	return "image/" + format, header.Width, header.Height
}
