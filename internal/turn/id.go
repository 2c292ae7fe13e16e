package turn

import (
	"crypto/rand"
	"strings"
)

// NewID makes a random id of the form that clients keep: a prefix, an underscore, then letters and digits.
func NewID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()) }
