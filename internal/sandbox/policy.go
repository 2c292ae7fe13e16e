package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// protectedNames, at the top of a workspace, hold things that later run unconfined.
func protectedNames() []string {
	return []string{".git", ".codex", ".agents", ".claude", ".cursor", ".mcp.json"}
}

// credentials lists where well-known tools keep keys.
func credentials(homes []string) []string {
	paths := []string{"/etc/shadow", "/etc/shadow-", "/etc/ssl/private", "/run/secrets", "/run/credentials"}
	for _, kind := range []string{"rsa", "ecdsa", "ed25519"} {
		paths = append(paths, "/etc/ssh/ssh_host_"+kind+"_key")
	}
	for _, home := range homes {
		for _, name := range []string{
			".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc", ".pypirc",
			".pgpass", ".vault-token", ".password-store", ".cargo/credentials.toml", ".terraform.d", ".bash_history", ".zsh_history",
			".opencodex", ".codex", ".claude", ".claude.json", ".claude.json.backup", ".cursor", ".gemini", ".mozilla", ".local/share/keyrings",
			".config/gh", ".config/gcloud", ".config/git/credentials", ".config/cursor", ".config/Cursor",
			".config/google-chrome", ".config/chromium", "Library/Keychains", "Library/Cookies",
			"Library/Application Support/Cursor", "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox",
		} {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	return paths
}

func variable(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// homeFolders returns every folder that may be the user's home, the commands' own first.
func homeFolders(environ []string) []string {
	homes := []string{variable(environ, "HOME"), os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		homes = append(homes, account.HomeDir)
	}
	return slices.Compact(slices.DeleteFunc(homes, func(home string) bool { return !filepath.IsAbs(home) }))
}

// check returns a Box, still without its private folder, for a policy that is safe to enforce.
func check(p Policy, h Host) (*Box, error) {
	if len(p.Workspaces) == 0 {
		return nil, errors.New("the sandbox has no workspace: list at least one folder")
	}
	homes := homeFolders(h.Environ)
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find our own binary, to protect it: %w", err)
	}
	for _, path := range slices.Concat(p.Workspaces, p.Readable, h.Secret) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("sandbox path %q is not absolute: write it in full", path)
		}
	}
	b := &Box{policy: Policy{
		Workspaces: slices.Clone(p.Workspaces), ReadOnly: p.ReadOnly, Network: p.Network,
		Hidden: slices.Concat(h.Secret, credentials(homes)), Readable: slices.Clone(p.Readable),
	}}
	for _, workspace := range p.Workspaces {
		root, err := filepath.EvalSymlinks(workspace)
		if err != nil {
			return nil, fmt.Errorf("sandbox workspace %s: %w. Create it, or take it off the list", workspace, err)
		}
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("sandbox workspace %s is not a folder", workspace)
		}
		for _, vital := range slices.Concat(homes, h.Secret, []string{self}) {
			if !p.ReadOnly && follow(vital).dependsOn(root) {
				return nil, fmt.Errorf("writable workspace %s contains %s: choose a narrower folder, or read-only mode", workspace, vital)
			}
		}
		b.roots = append(b.roots, root)
	}
	for _, path := range p.Hidden {
		if rest, ok := strings.CutPrefix(path+"/", "~/"); ok && len(homes) > 0 {
			path = filepath.Join(homes[0], rest)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(b.roots[0], path)
		}
		b.policy.Hidden = append(b.policy.Hidden, path)
	}
	for _, path := range b.policy.Hidden {
		if t := follow(path); t.err == nil && slices.Contains(b.roots, t.end) {
			return nil, fmt.Errorf("workspace %s is itself hidden from the sandbox: choose another folder", path)
		}
	}
	return b, nil
}
