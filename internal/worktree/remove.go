package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNotManaged is in the error for a path that is not one of the pool's checkouts.
var ErrNotManaged = errors.New("not a managed worktree of this repository; `opencodex worktree list` shows those")

// Remove deletes a checkout, unless that would lose a file, a change or a commit.
func (p Pool) Remove(ctx context.Context, path string) error {
	c, err := p.find(ctx, path)
	if err != nil {
		return err
	}
	if c.Repo == nil {
		if err := p.reachable(ctx, []byte(c.Base+"\n")); err != nil {
			return fmt.Errorf("%s was not removed: %w", c.Path, err)
		}
	} else {
		for _, check := range []func(context.Context, *Checkout) error{noOperation, noChanges, noNestedFiles, p.noLooseCommits} {
			if err := check(ctx, c); err != nil {
				return fmt.Errorf("%s was not removed: %w", c.Path, err)
			}
		}
		// Git looks at the files once more, so the checkout's own filters must be off.
		outside := *c.Repo
		outside.Root = p.Repo.Root
		p.Repo = &outside
	}
	return p.drop(ctx, c.Path)
}

// Discard deletes a checkout with whatever it holds, even if ctx has ended. It is for one that the caller made.
func (p Pool) Discard(ctx context.Context, path string) error {
	ctx = context.WithoutCancel(ctx)
	c, err := p.find(ctx, path)
	if err != nil {
		return err
	}
	return p.drop(ctx, c.Path, "--force")
}

func (p Pool) drop(ctx context.Context, path string, flags ...string) error {
	if err := p.change(ctx, slices.Concat([]string{"remove"}, flags, []string{path})...); err != nil {
		return err
	}
	if bucket := filepath.Dir(path); isFolder(bucket) {
		_ = os.Remove(bucket) // one that holds anything else stays
	}
	return nil
}

// find returns the managed checkout at path, if the caller is outside it. One whose folder has gone has no Repo.
func (p Pool) find(ctx context.Context, path string) (*Checkout, error) {
	all, err := p.registered(ctx)
	if err != nil {
		return nil, err
	}
	resolved, _ := resolve(path) // a folder that has gone is known by its full path
	path = cmp.Or(resolved, filepath.Clean(path))
	i := slices.IndexFunc(all, func(c *Checkout) bool { return c.Path == path })
	if i < 0 || exists(path) && !p.verify(ctx, all[i]) {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%s is %w", path, ErrNotManaged))
	}
	if dir, _ := resolve(cmp.Or(p.Dir, p.Repo.Root)); within(path, dir) {
		return nil, fmt.Errorf("%s was not removed: you are inside it; run this from another checkout of the repository", path)
	}
	return all[i], nil
}

// noOperation protects what git has put aside in the checkout's git folder, such as an autostash.
func noOperation(_ context.Context, c *Checkout) error {
	gitDir, _, _ := linked(c.Path)
	for _, name := range []string{"rebase-merge", "rebase-apply", "MERGE_HEAD", "MERGE_AUTOSTASH"} {
		if exists(filepath.Join(gitDir, name)) {
			return errors.New("a rebase or merge is under way in it; finish or abort that first")
		}
	}
	return nil
}

// noChanges looks twice. The checkout's index knows what is staged, but its flags
// and cached times can hide an edit; a fresh one makes git read every file.
func noChanges(ctx context.Context, c *Checkout) error {
	status := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignored", "--ignore-submodules=dirty"}
	entries, err := c.Repo.Fields(ctx, status...)
	if err != nil || len(entries) > 0 {
		return cmp.Or(err, unsaved(entries))
	}
	scratch, err := os.MkdirTemp("", "opencodex-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fresh := c.Repo.WithIndex(filepath.Join(scratch, "index"))
	if _, err := fresh.Feed(ctx, nil, "read-tree", "--no-sparse-checkout", "HEAD"); err != nil {
		return err
	}
	entries, err = fresh.Fields(ctx, status...)
	// A sparse checkout lacks files, and an absent file holds no work.
	return cmp.Or(err, unsaved(slices.DeleteFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, " D") })))
}

// unsaved explains the first entry of a status listing.
func unsaved(entries []string) error {
	switch {
	case len(entries) == 0:
		return nil
	case strings.HasPrefix(entries[0], "!!"):
		return fmt.Errorf("it holds ignored files, such as %q; move or delete them first", entries[0][3:])
	}
	return fmt.Errorf("it holds uncommitted work, such as %q; commit that to a branch or delete it first", entries[0][3:])
}

// noNestedFiles looks where git never does: into submodules' folders, and for further repositories.
func noNestedFiles(ctx context.Context, c *Checkout) error {
	entries, err := c.Repo.Fields(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	submodules := map[string]bool{}
	for _, entry := range entries {
		if state, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(state, "160000 ") {
			submodules[filepath.Join(c.Path, name)] = true
		}
	}
	return filepath.WalkDir(c.Path, func(path string, entry fs.DirEntry, err error) error {
		if dir := filepath.Dir(path); err == nil && (submodules[dir] || entry.Name() == ".git" && dir != c.Path) {
			return fmt.Errorf("%s is a submodule or another repository, which may hold work; move or empty it first", dir)
		}
		return cmp.Or(err, context.Cause(ctx))
	})
}

// noLooseCommits covers all that goes with a checkout: its HEAD, its private refs, and what
// its reflog shows was left behind. A commit that an amend or a rebase replaced does not count.
func (p Pool) noLooseCommits(ctx context.Context, c *Checkout) error {
	tips, err := c.Repo.Feed(ctx, nil, "for-each-ref", "--format=%(objectname)", "refs/worktree", "refs/bisect", "refs/rewritten")
	if err != nil {
		return err
	}
	moves, err := c.Repo.Fields(ctx, "log", "--walk-reflogs", "-z", "--format=%H %gs", "HEAD", "--")
	if err != nil {
		return err
	}
	tips = fmt.Appendln(tips, c.Base)
	left := false
	for _, move := range moves { // newest first
		commit, how, _ := strings.Cut(move, " ")
		if left {
			tips = fmt.Appendln(tips, commit)
		}
		left = strings.HasPrefix(how, "checkout:") || strings.HasPrefix(how, "reset:")
	}
	return p.reachable(ctx, tips)
}

// reachable fails unless the refs or the caller's HEAD hold all these commits, given one to a line.
func (p Pool) reachable(ctx context.Context, tips []byte) error {
	loose, err := p.Repo.Feed(ctx, tips, "rev-list", "--single-worktree", "--max-count=1", "--stdin", "--not", "--all")
	if err == nil && len(loose) > 0 {
		return fmt.Errorf("no branch or tag holds its commit %[1]s; keep that with `git branch NAME %[1]s`", loose[:12])
	}
	return err
}
