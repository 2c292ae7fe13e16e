package git

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A footprint counts how often a patch names each path. A rename or a copy has
// its old name in from and its new one in to; any other change is in both.
type footprint struct{ from, to map[string]int }

func countPaths(numstat []byte) map[string]int {
	paths := map[string]int{}
	for entry := range strings.SplitSeq(string(numstat), "\x00") {
		if fields := strings.SplitN(entry, "\t", 3); len(fields) == 3 {
			paths[fields[2]]++
		}
	}
	return paths
}

// obstacle names what stands where the patch would write name. Git does not look: its merge
// writes a renamed or copied file over whatever has that name, and it stops halfway,
// with files deleted, at a folder in the place of a file or a file in the place of a folder.
func (f footprint) obstacle(root, name string, index map[string]string, fits bool) error {
	if !filepath.IsLocal(name) {
		return nil // git refuses it
	}
	inTheWay := func(what string) error {
		return fmt.Errorf("%q is in the way of the patch's %q; move it first", what, name)
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(root, dir)); err == nil && !info.IsDir() && f.from[dir] == 0 {
			return inTheWay(dir)
		}
	}
	info, _ := os.Lstat(filepath.Join(root, name))
	switch {
	case info == nil, strings.HasPrefix(index[name], "160000 "):
		return nil
	case !info.IsDir() && !fits && (index[name] == "" || f.to[name] > f.from[name]):
		return fmt.Errorf("the patch would write over %q; move that first", name)
	case !info.IsDir():
		return nil
	}
	// A folder makes way only if the patch empties it.
	return fs.WalkDir(os.DirFS(root), name, func(inner string, entry fs.DirEntry, err error) error {
		if err != nil || inner == name {
			return err
		}
		stays := f.from[inner] == 0
		if entry.IsDir() {
			var held []fs.DirEntry
			held, err = os.ReadDir(filepath.Join(root, inner))
			stays = len(held) == 0
		}
		if stays {
			return cmp.Or(err, inTheWay(inner))
		}
		return err
	})
}
