package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	got, err := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || string(got) != content || len(entries) != 1 {
		t.Fatalf("file = %q, %v, in %v; want %q alone", got, err, entries, content)
	}
	if info, _ := os.Stat(path); info.Mode() != 0o600 {
		t.Errorf("mode = %v, want 0600", info.Mode())
	}
}

func TestWriteGoesThroughALink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "f"), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	if Write(link, []byte("lost"), 0o600) == nil {
		t.Error("a dangling link was written over")
	}
	if err := errors.Join(Write(target, []byte("old"), 0o644), Write(link, []byte("new"), 0o600)); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, target, "new")
}

func TestCreateNeverReplaces(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := Create(path, []byte("first"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Create(path, []byte("second"), 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("second Create = %v, want ErrExist", err)
	}
	wantOnly(t, path, "first")
}
