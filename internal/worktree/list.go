package worktree

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"opencodex/internal/jsonx"
	"opencodex/internal/lazy"
)

var bucketName = lazy.Regexp(`^[0-9a-fA-F]{4}$`)

// List returns the managed checkouts that have the caller's folder, by path.
func (p Pool) List(ctx context.Context) ([]*Checkout, error) {
	relative, err := p.relative()
	if err != nil {
		return nil, err
	}
	all, err := p.registered(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(c *Checkout) bool {
		var ok bool
		c.Dir, ok = folderIn(c.Path, relative)
		return !ok || !p.verify(ctx, c)
	}), context.Cause(ctx)
}

// registered returns the worktrees that git places in the layout. They are yet to be verified.
func (p Pool) registered(ctx context.Context) (all []*Checkout, err error) {
	root, err := resolve(p.Root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	fields, err := p.worktree(ctx, "list", "--porcelain", "-z")
	for i, field := range fields {
		path, ok := strings.CutPrefix(field, "worktree ")
		if bucket := filepath.Dir(path); ok && i+1 < len(fields) && filepath.Dir(bucket) == root && bucketName().MatchString(filepath.Base(bucket)) {
			all = append(all, &Checkout{Path: filepath.Clean(path), Base: strings.TrimPrefix(fields[i+1], "HEAD ")})
		}
	}
	slices.SortFunc(all, func(a, b *Checkout) int { return strings.Compare(a.Path, b.Path) })
	return all, err
}

// verify reports whether c is what it is registered as, and fills in its Repo and Owner.
func (p Pool) verify(ctx context.Context, c *Checkout) bool {
	ours, err := p.Repo.Path(ctx, "--git-common-dir")
	gitDir, common, ok := linked(c.Path)
	if err != nil || !ok || common != ours || !isFolder(c.Path) || !isFolder(filepath.Dir(c.Path)) {
		return false
	}
	var record ownerRecord
	if jsonx.Strict(readSmall(filepath.Join(gitDir, ownerFile)), &record) == nil && record.Version == 1 {
		c.Owner = record.Owner
	}
	c.TrustRoot, _ = TrustRoot(c.Path)
	c.Repo, err = p.open(ctx, c.Path)
	return err == nil
}
