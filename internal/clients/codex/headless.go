package codex

import "opencodex/internal/turn"

// Headless returns the arguments for one unattended run of l.Model, which reads its prompt from
// stdin and prints JSON lines. It can write only to its working folder and $TMPDIR, and gets no native exec.
// The user's config and rules are not read: a writable root, an MCP server or an allow rule would reach past the sandbox.
func (l Launch) Headless() []string {
	// Only a provider table can carry a header.
	settings := append(ownProvider(l.Proxy, l.Login, ", http_headers = { "+turn.NativeExecHeader+` = "off" }`),
		setting{"model", quote(l.Model)}, setting{"approval_policy", quote("never")},
		setting{"sandbox_workspace_write", "{ writable_roots = [], network_access = false, exclude_slash_tmp = true }"},
		setting{"check_for_update_on_startup", "false"}, setting{"analytics.enabled", "false"},
		setting{"features.plugins", "false"}, setting{"features.apps", "false"})
	if l.Catalog != "" {
		settings = append(settings, setting{keyCatalog, quote(l.Catalog)})
	}
	args := []string{"exec", "--json", "--ignore-user-config", "--ignore-rules", "--sandbox", "workspace-write"}
	return append(append(args, overrides(settings)...), "-")
}
