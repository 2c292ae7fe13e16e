//go:build release

package e2e

import (
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"opencodex/internal/fake"
)

var platforms = flag.String("platforms", "", "the OS/ARCH pairs that make dist has built")

// shell runs a script in dir with the developer's environment, which Go needs for its caches, less what would steer make or git.
func shell(t *testing.T, dir, script string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-euc", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "MAKEFLAGS" && name != "VERSION" && !strings.HasPrefix(name, "GIT_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// wantWorking has real Codex run a turn through program.
func wantWorking(t *testing.T, program, version string) {
	t.Helper()
	wantText(t, "--version", newUser(t).run(t, program, "--version").stdout, "opencodex "+version+"\n")
	upstream := fake.Chat(t, fake.Reply{Text: "From the release."})
	p := startBinary(t, program, configWith(chatProvider(upstream)))
	newCodex(t, p, codexSetup{catalog: true}).wantAnswer("From the release.", "Hello.")
	wantText(t, "the provider's turn", received(t, upstream, 1)[0].Text("user"), "Hello.")
}

func TestReleaseArchives(t *testing.T) {
	dist, err := filepath.Abs("../dist")
	check(t, err)
	checksums, ran := readFile(t, filepath.Join(dist, "checksums.txt")), false
	for platform := range strings.FieldsSeq(*platforms) {
		goos, goarch, _ := strings.Cut(platform, "/")
		extension, unpack, program := ".tar.gz", `tar -xzf "$1"`, "opencodex"
		if goos == "windows" {
			extension, unpack, program = ".zip", `unzip -q "$1"`, "opencodex.exe"
		}
		suffix := "_" + goos + "_" + goarch
		archives, _ := filepath.Glob("../dist/opencodex_*" + suffix + extension)
		if len(archives) != 1 {
			t.Fatalf("the archives for %s are %q, want one", platform, archives)
		}
		file, dir := filepath.Base(archives[0]), t.TempDir()
		wantText(t, "checksums.txt", checksums, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(readFile(t, archives[0]))), file))
		shell(t, dir, unpack, filepath.Join(dist, file))

		name := strings.TrimSuffix(file, extension)
		for _, linked := range []string{"LICENSE", "SECURITY.md", "CONTRIBUTING.md", "docs/dashboard.png"} { // from the README
			wantExists(t, filepath.Join(dir, name, linked), true)
		}
		program = filepath.Join(dir, name, program)
		info, err := buildinfo.ReadFile(program)
		check(t, err)
		wantText(t, name, info.String(), "CGO_ENABLED=0\n", "GOOS="+goos+"\n", "GOARCH="+goarch+"\n")
		licences := readFile(t, filepath.Join(dir, name, "THIRD_PARTY_LICENSES"))
		wantText(t, "the licences", licences, "==> Go: LICENSE")
		for _, module := range info.Deps {
			wantText(t, "the licences", licences, "==> "+module.Path+": ")
		}
		if goos == runtime.GOOS && goarch == runtime.GOARCH {
			wantWorking(t, program, strings.TrimSuffix(strings.TrimPrefix(name, "opencodex_"), suffix))
			ran = true
		}
	}
	if !ran {
		t.Errorf("none of %q runs here; add %s/%s to PLATFORMS", *platforms, runtime.GOOS, runtime.GOARCH)
	}
}

// The tree is committed afresh, so it need be neither clean nor a repository, and what git ignores stays behind.
func TestReleaseInstallsFromAClone(t *testing.T) {
	scratch := t.TempDir()
	bin := filepath.Join(scratch, "my programs")
	shell(t, "..", `
		git init -q --bare "$1/origin.git"
		origin() { git --git-dir="$scratch/origin.git" --work-tree=. -c user.name=test -c user.email=test@example.com "$@"; }
		scratch=$1
		origin add .
		origin commit -qm "Copy the tree"
		origin tag v0.0.0-clone
		git clone -q "file://$1/origin.git" "$1/clone"
		GOBIN=$2 CC=false make -C "$1/clone" install
		GOBIN=$2 CC=false make -C "$1/clone" install # as an upgrade does
		rm -rf "$1/clone"`, scratch, bin)
	for _, name := range []string{"opencodex", "ocx"} {
		wantWorking(t, filepath.Join(bin, name), "v0.0.0-clone")
	}
}
