package proxy

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUnsizedInputIsWholeUpToTheLimitAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	const limit = maxUnsized + 1000
	input := make([]byte, limit+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input) // never fails
	for _, size := range []int{0, maxUnsized - 1, maxUnsized, maxUnsized + 1, limit} {
		if got, err := readUnsized(bytes.NewReader(input[:size]), limit); err != nil || !bytes.Equal(got, input[:size]) {
			t.Errorf("of %d bytes: read %d, %v", size, len(got), err)
		}
	}
	for _, limit := range []int64{10, maxUnsized, limit} {
		if _, err := readUnsized(bytes.NewReader(input[:limit+1]), limit); !errors.As(err, new(*http.MaxBytesError)) {
			t.Errorf("one byte past %d: %v", limit, err)
		}
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}

	t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
	if _, err := readUnsized(bytes.NewReader(input[:limit]), limit); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("with no temporary folder: %v", err)
	}
}
