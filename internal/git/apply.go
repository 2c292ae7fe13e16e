package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"opencodex/internal/lazy"
)

// MaxPatchBytes bounds a patch.
const MaxPatchBytes = 256 << 20

// The statuses of an Outcome.
const (
	Success = "success"
	Partial = "partial"
	Failed  = "error"
)

// An Outcome is what became of a patch. Its paths are sorted, and come from
// the index: git's own messages announce files that it then leaves untouched.
type Outcome struct {
	Status     string   `json:"status"`
	Applied    []string `json:"applied"`
	Skipped    []string `json:"skipped"` // in the patch, and left as they were
	Conflicted []string `json:"conflicted"`
	// Problem is git's reason for a failure. After a success it is that of a preflight which the merge overcame.
	Problem string `json:"problem,omitzero"`
}

// ApplyOptions say how to apply a patch.
type ApplyOptions struct {
	Check   bool // only the preflight, which changes nothing
	Reverse bool
}

// Apply merges a patch into the checkout three ways, and stages it. It returns
// an error for text that is no patch, or if git cannot be asked.
func (r *Repo) Apply(ctx context.Context, text []byte, opts ApplyOptions) (Outcome, error) {
	failed := Outcome{Status: Failed}
	readings, err := readPatch(text)
	if err != nil {
		return failed, err
	}
	apply := func(ctx context.Context, patch []byte, how ...string) ([]byte, error) {
		if opts.Reverse {
			how = append(how, "--reverse")
		}
		return r.Feed(ctx, patch, append([]string{"apply", "--whitespace=nowarn"}, how...)...)
	}
	fitting := func(how ...string) int {
		return slices.IndexFunc(readings, func(reading []byte) bool {
			_, err := apply(ctx, reading, how...)
			return err == nil
		})
	}
	chosen := 0
	if len(readings) > 1 {
		if chosen = fitting("--check"); chosen < 0 {
			chosen = fitting("--check", "--3way")
		}
	}
	patch := readings[max(chosen, 0)]
	_, problem := apply(ctx, patch, "--check")
	forward, err := r.Feed(ctx, patch, "apply", "--whitespace=nowarn", "--numstat", "-z")
	backward, unread := r.Feed(ctx, patch, "apply", "--whitespace=nowarn", "--numstat", "-z", "--reverse")
	before, unlisted := r.index(ctx)
	if err := cmp.Or(err, unread, unlisted); err != nil {
		return failed, err
	}
	if opts.Reverse {
		forward, backward = backward, forward
	}
	f := footprint{from: countPaths(backward), to: countPaths(forward)}
	paths := slices.Sorted(maps.Keys(f.to))
	for _, path := range paths {
		if err := f.obstacle(r.Root, path, before, problem == nil); err != nil {
			return Outcome{Status: Failed, Skipped: paths, Problem: err.Error()}, nil //nolint:nilerr // it is the patch's outcome
		}
	}
	outcome, halfway := Outcome{Status: Success}, false
	if problem != nil {
		outcome.Problem = problem.Error()
	}
	if !opts.Check {
		// Stopping git halfway would leave half a patch.
		ctx := context.WithoutCancel(ctx)
		_, _ = r.Feed(ctx, nil, "update-index", "-q", "--refresh") // a file that was only touched would not match the index
		unstaged := []string{"diff-files", "--name-only", "-z", "--ignore-submodules=all"}
		was, err := r.Line(ctx, unstaged...)
		if err != nil {
			return failed, err
		}
		_, problem = apply(ctx, patch, "--3way")
		after, err := r.index(ctx)
		is, unread := r.Line(ctx, unstaged...)
		if err := cmp.Or(err, unread); err != nil {
			return failed, err
		}
		outcome.Applied, outcome.Conflicted = changes(before, after)
		halfway = is != was && outcome.Applied == nil && outcome.Conflicted == nil // as when the disk is full
	}
	if problem != nil {
		outcome.Status, outcome.Problem = Failed, chatter().ReplaceAllString(problem.Error(), "")
		if chosen < 0 {
			outcome.Problem += "\nThe patch was saved with CRLF line ends, which may be the cause; `git diff --output=FILE` writes one as it is."
		}
		if halfway {
			outcome.Problem += "\nGit stopped while writing, and staged nothing; `git status` shows the files that it changed or deleted, and `git restore FILE` brings one back."
		}
		if halfway || len(outcome.Applied)+len(outcome.Conflicted) > 0 {
			outcome.Status = Partial
		}
	}
	if problem != nil || !opts.Check {
		for _, path := range slices.Concat(outcome.Applied, outcome.Conflicted) {
			delete(f.to, path)
		}
		outcome.Skipped = slices.Sorted(maps.Keys(f.to))
	}
	return outcome, nil
}

var (
	diffStart = lazy.Regexp(`(?m)^diff --git |^--- .*\n\+\+\+ .*\n@@ `)
	encoded   = lazy.Regexp(`(?im)^Content-Transfer-Encoding: *(quoted-printable|base64)`)
	coloured  = lazy.Regexp(`(?m)^\x1b\[[0-9;]*m`)
	// respaced is a header with padding or a no-break space. The content has them too, and nobody can tell which are meant.
	respaced = lazy.Regexp(`(?m)^(index [0-9a-f]+\.\.[0-9a-f]+( \d+)?[ \t]+\r?$|(diff|index|new|old|deleted|rename|---|\+\+\+|@@)\x{a0})`)
	// chatter is what git says of files that it may then leave untouched.
	chatter = lazy.Regexp(`\n?(Applied patch to '.*' cleanly\.|Falling back to direct application\.\.\.)`)
	// notContent is the lines that end in LF even in a patch to CRLF files: headers, and a file's unfinished last line.
	notContent = lazy.Regexp(`(?m)^--- .*\n\+\+\+ .*\n@@ .*\n|^[ +-].*\n\\.*\n|^[^ +\r\n-].*\n|^\r\n`)
)

// readPatch returns what a saved patch may mean, likeliest first. If even its
// headers end in CRLF, an editor or a mailer added those, and the files that
// it changes may have either line end.
func readPatch(text []byte) ([][]byte, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	start := diffStart().FindIndex(text)
	preamble := text
	if start != nil {
		preamble = text[:start[0]]
	}
	switch {
	case len(text) > MaxPatchBytes:
		return nil, errors.New("the patch is larger than 256 MiB")
	case encoded().Match(preamble):
		return nil, errors.New("the patch is in a mail that is encoded as quoted-printable or base64; use `git am`, or save it decoded")
	case coloured().Match(text):
		return nil, errors.New("the patch has colour codes; write it with `git diff --no-color`")
	case respaced().Match(text):
		return nil, errors.New("the patch has gained trailing or no-break spaces, as when it is copied from a screen; save the file itself")
	case bytes.Contains(text, []byte("\r@@ ")) && !bytes.Contains(text, []byte("\n@@ ")):
		return nil, errors.New("the patch's lines end in CR alone; save it with LF")
	case start == nil && bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("this is not a unified diff in UTF-8; if it is UTF-16, write it with `git diff --output=FILE`")
	case start == nil:
		return nil, errors.New(`this is not a unified diff: it has no "diff --git" line, and no "---", "+++" and "@@" lines`)
	}
	text = text[start[0]:]
	header, _, _ := bytes.Cut(text, []byte("\n"))
	ending := "\n"
	if bytes.HasSuffix(header, []byte("\r")) {
		ending = "\r\n"
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(slices.Clip(text), ending...)
	}
	if ending == "\n" {
		return [][]byte{text}, nil
	}
	toLF := func(lines []byte) []byte { return bytes.ReplaceAll(lines, []byte("\r\n"), []byte("\n")) }
	return [][]byte{toLF(text), notContent().ReplaceAllFunc(text, toLF)}, nil
}

// index gives each path's mode, blob and stage, for all its stages.
func (r *Repo) index(ctx context.Context) (map[string]string, error) {
	entries, err := r.Fields(ctx, "ls-files", "--stage", "-z")
	byPath := make(map[string]string, len(entries))
	for _, entry := range entries {
		state, path, _ := strings.Cut(entry, "\t")
		byPath[path] += state
	}
	return byPath, err
}

func changes(before, after map[string]string) (applied, conflicted []string) {
	for path := range before {
		after[path] += "" // so that one which has gone is looked at too
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		switch state := after[path]; {
		case state == before[path]:
		case state == "" || strings.HasSuffix(state, " 0"):
			applied = append(applied, path)
		default:
			conflicted = append(conflicted, path)
		}
	}
	return applied, conflicted
}
