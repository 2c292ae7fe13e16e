// Package sandbox runs commands that the kernel confines: with bubblewrap and seccomp on Linux,
// with Seatbelt on macOS. Where neither works it refuses; it never runs anything with less.
//
// The command is hostile; the policy and the rest of the machine are trusted. A command reads
// what its user can, less the hidden paths. It writes only to a private folder and to the
// workspaces, less the names in them that later run unconfined. It reaches no Unix socket, and no
// network unless the policy grants it. Its use of processor, memory and disk is not limited.
package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// A Policy says what commands may touch.
type Policy struct {
	Workspaces        []string // absolute paths of existing folders
	ReadOnly, Network bool
	Hidden            []string // absolute, or relative to "~/" or to the first workspace
	Readable          []string // stay visible, read-only, even under something hidden
}

// A Host describes the process that starts the commands.
type Host struct {
	Environ []string // its environment, less secrets
	Secret  []string // folders that are always unreadable
}

// A Box makes commands that share a policy and a private folder. It is safe for concurrent use.
type Box struct {
	policy  Policy   // with absolute paths, and with all that is hidden by default
	roots   []string // policy.Workspaces with links resolved
	private string
	environ []string
}

// proven records that this machine has run a confined command. A failure is never remembered.
var proven atomic.Bool

// Open checks the policy, and that this machine can enforce it. The caller closes the Box.
func Open(p Policy, h Host) (*Box, error) {
	if !proven.Load() {
		if err := Probe(); err != nil {
			return nil, err
		}
		proven.Store(true)
	}
	b, err := check(p, h)
	if err != nil {
		return nil, err
	}
	if err := b.makePrivate(h.Environ); err != nil {
		return nil, err
	}
	return b, nil
}

// Probe runs a confined command. Its error names the cause and the remedy.
func Probe() error {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		return fmt.Errorf("there is no sandbox for %s. %s", runtime.GOOS, remedy)
	}
	b := &Box{}
	if err := b.makePrivate(nil); err != nil {
		return err
	}
	defer b.Close()
	cmd, done, err := b.Command("/", []string{"/bin/sh", "-c", ":"})
	if err != nil {
		return err
	}
	defer done()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("the sandbox cannot start (%w: %s). %s", err, strings.TrimSpace(string(out)), remedy)
	}
	return nil
}

// Command returns an unstarted command that runs argv in dir, which may be relative to the first
// workspace. Each of extraEnv is NAME=value. The caller sets the standard streams and a process
// group, and calls done once the command has ended or if it never starts. On Linux, killing the
// process or ending ours ends everything inside, and done waits for that.
func (b *Box) Command(dir string, argv []string, extraEnv ...string) (cmd *exec.Cmd, done func(), err error) {
	if len(argv) == 0 {
		return nil, nil, errors.New("the sandbox was given no command to run")
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(b.roots[0], dir)
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, nil, fmt.Errorf("working folder: %w", err)
	}
	view, err := b.layout()
	if err != nil {
		return nil, nil, err
	}
	return b.confine(view, dir, argv, extraEnv)
}

// Close removes the private folder. Call it after the last command has ended.
func (b *Box) Close() error {
	if os.RemoveAll(b.private) == nil {
		return nil
	}
	// Tools leave read-only folders in their caches. RemoveAll reports whatever this cannot mend.
	_ = os.Chmod(b.private, 0o700)
	if root, err := os.OpenRoot(b.private); err == nil {
		defer root.Close()
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(b.private)
}

func (b *Box) makePrivate(environ []string) error {
	temp, err := filepath.Abs(os.TempDir())
	if err == nil {
		temp, err = filepath.EvalSymlinks(temp)
	}
	if err == nil {
		b.private, err = os.MkdirTemp(temp, "opencodex-sandbox-")
	}
	if err != nil {
		return fmt.Errorf("make the sandbox's private folder: %w. Set TMPDIR to a writable folder", err)
	}
	b.environ = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return !inherited(entry) })
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		b.environ = append(b.environ, name+"="+b.private)
	}
	for _, name := range []string{"XDG_CACHE_HOME", "GOCACHE", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR", "CCACHE_DIR"} {
		b.environ = append(b.environ, name+"="+filepath.Join(b.private, ".cache", name))
	}
	return nil
}

// inherited is the allow-list of variables: who and where the user is, and where tools are installed.
func inherited(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	switch name {
	case "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "NO_COLOR", "TZ", "LANG", "LANGUAGE",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "GOROOT", "GOPATH", "GOMODCACHE", "GOFLAGS", "GOTOOLCHAIN",
		"CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME", "NVM_DIR", "PYENV_ROOT", "VIRTUAL_ENV", "DEVELOPER_DIR", "SDKROOT":
		return true
	}
	return strings.HasPrefix(name, "LC_")
}
