// Package lazy puts off work that most runs of the program never need, so that
// it costs neither start-up time nor idle memory.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile at the first call of its result, which is safe for concurrent use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
