package task

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"opencodex/internal/atomicfile"
	"opencodex/internal/git"
	"opencodex/internal/usage"
	"opencodex/internal/worktree"
)

// A Runner carries out tasks.
type Runner struct {
	Store Store
	Pool  worktree.Pool
	// Usage sums the ledger's rows of one conversation.
	Usage func(ctx context.Context, conversation string) (usage.Counts, error)
}

// Run makes all attempts of a created task at once, each by its command, and saves each as it ends.
// An attempt's failure is in its record, not in the error. If ctx ends, so do the clients.
func (r Runner) Run(ctx context.Context, t *Task, commands []Command) error {
	var (
		mu       sync.Mutex
		attempts sync.WaitGroup
	)
	for i, a := range slices.Clone(t.Attempts) {
		save := func() error {
			mu.Lock()
			defer mu.Unlock()
			t.Attempts[i] = a
			return r.Store.save(t)
		}
		attempts.Go(func() {
			start := time.Now()
			err := r.attempt(ctx, t, &a, commands[i], save)
			a.Status, a.DurationMs = Completed, time.Since(start).Milliseconds()
			if err != nil && ctx.Err() != nil {
				a.Status = Interrupted
			} else if err != nil {
				a.Status, a.Error = Failed, err.Error()
			}
			if err := r.count(ctx, &a); err != nil {
				a.Error = cmp.Or(a.Error, "its tokens are not counted: "+err.Error())
			}
			_ = save() // the last one, below, is checked
		})
	}
	attempts.Wait()
	switch {
	case t.Has(Interrupted):
		t.Status = Interrupted
	case t.Has(Completed):
		t.Status = Completed
	default:
		t.Status = Failed
	}
	return r.Store.save(t)
}

func (r Runner) attempt(ctx context.Context, t *Task, a *Attempt, command Command, save func() error) error {
	checkout, err := r.Pool.Add(ctx, t.Base, t.owner())
	if err != nil {
		return err
	}
	a.Worktree = checkout.Path
	gitDir, err := checkout.Repo.Path(context.WithoutCancel(ctx), "--git-dir")
	link := filepath.Join(checkout.Path, ".git")
	pointer, unread := os.ReadFile(link)
	if err := cmp.Or(err, unread, save()); err != nil {
		return err
	}
	failure := command.run(ctx, checkout.Path, t.Prompt, r.Store.File(t, a.Number, "log"), a)
	// Whoever runs git in the worktree next gets the repository's settings, and not the attempt's.
	if err := cmp.Or(os.RemoveAll(link), atomicfile.Create(link, pointer, 0o644), ctx.Err()); err != nil {
		return err
	}
	diff, size, err := takeDiff(ctx, r.Pool.Repo, t, site{checkout.Path, gitDir})
	if err == nil {
		err = atomicfile.Write(r.Store.File(t, a.Number, "diff"), diff, 0o600)
	}
	if err != nil {
		return errors.Join(failure, fmt.Errorf("cannot keep the diff: %w", err))
	}
	a.Diff = size
	return failure
}

// count asks the ledger even after ctx has ended: those tokens were spent too.
func (r Runner) count(ctx context.Context, a *Attempt) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	for _, id := range a.Conversations {
		sum, err := r.Usage(ctx, id)
		if err != nil {
			return err
		}
		a.Usage.AddTokens(sum.Tokens)
		if sum.Cost != nil {
			a.Cost = new(*cmp.Or(a.Cost, new(0.0)) + *sum.Cost)
		}
	}
	return nil
}

func (t *Task) owner() string { return "opencodex-task-" + t.ID }

// DropWorktrees deletes the worktrees of a task that is not running, unless one has changed since its diff was taken.
// The repo is any checkout of its repository, or nil if none is left; from is the caller's folder.
func (s Store) DropWorktrees(ctx context.Context, t *Task, repo *git.Repo, from string) error {
	if t.Status == Running {
		return fmt.Errorf("task %s is still running; wait for it, or press Ctrl-C where it runs", t.ID)
	}
	for i, a := range t.Attempts {
		if a.Worktree == "" {
			continue
		}
		err := errors.New("its repository is gone")
		if repo != nil {
			err = s.drop(ctx, t, a, repo, from)
		}
		if _, gone := os.Lstat(a.Worktree); err != nil && gone == nil {
			return fmt.Errorf("%w; the task stays for as long as %s does", err, a.Worktree)
		}
		t.Attempts[i].Worktree = ""
	}
	return s.save(t)
}

// drop spares a worktree that has since taken the place of a's, and refuses one in which somebody has gone on working.
func (s Store) drop(ctx context.Context, t *Task, a Attempt, repo *git.Repo, from string) error {
	pool := worktree.Pool{Root: filepath.Dir(filepath.Dir(a.Worktree)), Repo: repo}
	all, err := pool.List(ctx)
	i := slices.IndexFunc(all, func(c *worktree.Checkout) bool { return c.Path == a.Worktree })
	if err != nil || i >= 0 && all[i].Owner != t.owner() {
		return err
	}
	if kept, err := s.Diff(t, a.Number); err == nil && i >= 0 {
		gitDir, err := all[i].Repo.Path(ctx, "--git-dir")
		if err != nil {
			return err
		}
		if now, _, err := takeDiff(ctx, repo, t, site{a.Worktree, gitDir}); err != nil || !bytes.Equal(now, kept) {
			return cmp.Or(err, fmt.Errorf("the files of attempt %d have changed since it ended; save what you need, then run `git worktree remove --force` on its worktree", a.Number))
		}
	}
	pool.Dir = from
	return pool.Discard(ctx, a.Worktree)
}

// Remove deletes a task and its worktrees, as DropWorktrees does.
func (s Store) Remove(ctx context.Context, t *Task, repo *git.Repo, from string) error {
	if err := s.DropWorktrees(ctx, t, repo, from); err != nil {
		return err
	}
	return os.RemoveAll(s.path(t.ID, ""))
}
