package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type access int

const (
	readable access = iota
	writable
	protected // read-only, and may not be created if it is missing
	hidden
)

// placeholderMode marks a folder that exists only to keep a protected name taken.
const placeholderMode = fs.ModeDir | fs.ModeSticky | 0o700

func isPlaceholder(mode fs.FileMode) bool { return mode&^fs.ModeSetgid == placeholderMode }

// A layout is the file system as one command sees it. No path in it leads through a link.
type layout struct {
	rules map[string]access // the nearest rule at or above a path applies; with none it is readable
	fixed []step            // folders and links in writable places that may not be moved or replaced
}

func (l layout) at(path string) access {
	for {
		if a, ok := l.rules[path]; ok || path == filepath.Dir(path) {
			return a
		}
		path = filepath.Dir(path)
	}
}

// paths lists the rules with each folder before its contents.
func (l layout) paths() []string { return slices.Sorted(maps.Keys(l.rules)) }

// layout looks at the disk anew for each command, since files come and go between commands.
func (b *Box) layout() (layout, error) {
	l := layout{rules: map[string]access{}}
	var steps []step
	roots := append(slices.Clone(b.roots), b.private)
	for i, path := range append(slices.Clone(b.policy.Workspaces), b.private) {
		t := follow(path)
		if t.err != nil || t.end != roots[i] {
			return l, fmt.Errorf("sandbox folder %s has been moved or removed: put it back, or start a new turn", path)
		}
		l.rules[t.end], steps = writable, append(steps, t.steps...)
		if b.policy.ReadOnly && path != b.private {
			l.rules[t.end] = readable
		}
	}
	for i, path := range slices.Concat(b.policy.Readable, b.policy.Hidden) {
		switch t := follow(path); {
		case t.err == nil:
			l.rules[t.end], steps = readable, append(steps, t.steps...)
			if i >= len(b.policy.Readable) {
				l.rules[t.end] = hidden
			}
		case !errors.Is(t.err, fs.ErrNotExist) && l.at(t.end) == writable:
			// A command could lock a folder so that we miss what is in it, and the next unlock it.
			return l, fmt.Errorf("the sandbox cannot cover %s: %w", path, t.err)
		}
	}
	for _, path := range b.protectedPaths() {
		t := follow(path)
		if i := slices.IndexFunc(t.steps, func(s step) bool { return isPlaceholder(s.mode) && l.at(s.path) == writable }); i >= 0 {
			t = trail{steps: t.steps[:i], end: t.steps[i].path}
		}
		steps = append(steps, t.steps...)
		if l.at(t.end) != writable {
			continue
		}
		if t.err != nil && !errors.Is(t.err, fs.ErrNotExist) {
			return l, fmt.Errorf("the sandbox cannot protect %s: %w", path, t.err)
		}
		l.rules[t.end] = protected
	}
	for _, path := range l.paths() {
		if a := l.rules[path]; a != writable && a == l.at(filepath.Dir(path)) && path != "/" {
			delete(l.rules, path)
		}
	}
	for _, s := range steps {
		if l.at(filepath.Dir(s.path)) == writable && !slices.Contains(l.fixed, s) {
			l.fixed = append(l.fixed, s)
		}
	}
	return l, nil
}

// protectedPaths includes the folders that a .git file points to.
func (b *Box) protectedPaths() []string {
	if b.policy.ReadOnly {
		return nil
	}
	var paths []string
	for _, root := range b.roots {
		for _, name := range protectedNames() {
			paths = append(paths, filepath.Join(root, name))
		}
		gitDir := filepath.Join(root, ".git")
		if target := pointer(root, ".git", "gitdir: "); target != "" {
			gitDir, paths = target, append(paths, target)
		}
		if common := pointer(gitDir, "commondir", ""); common != "" {
			paths = append(paths, common)
		}
	}
	return paths
}

// pointer returns the path that one of git's one-line files names, or "" if it is no such file.
// It does not clean the path: ".." after a link is not the link's parent.
func pointer(dir, name, prefix string) string {
	const maxLine = 1 << 20 // git's own limit
	if info, err := os.Stat(dir + "/" + name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(dir + "/" + name)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := io.ReadAll(io.LimitReader(file, maxLine)) // what we cannot read, git cannot follow
	target, ok := strings.CutPrefix(strings.TrimRight(string(line), "\r\n"), prefix)
	switch {
	case !ok || target == "":
		return ""
	case filepath.IsAbs(target):
		return target
	}
	return dir + "/" + target
}
