package execpolicy

// A Kind names an action, as frames and records do.
type Kind string

// The kinds, with the fields of an Action that they use.
const (
	Read        Kind = "readArgs"                 // Path
	Write       Kind = "writeArgs"                // Path, Data
	Delete      Kind = "deleteArgs"               // Path
	List        Kind = "lsArgs"                   // Path, Ignore, TimeoutMs
	Grep        Kind = "grepArgs"                 // Path, Search
	Shell       Kind = "shellArgs"                // Path, Command, TimeoutMs
	ShellStream Kind = "shellStreamArgs"          // Path, Command, TimeoutMs
	Spawn       Kind = "backgroundShellSpawnArgs" // Path, Command
	Stdin       Kind = "writeShellStdinArgs"      // ShellID, Data
	Fetch       Kind = "fetchArgs"                // URL

	// Unknown stands for any other request. No policy allows it.
	Unknown Kind = "unknown"
)

// Kinds lists the kinds that a policy can allow.
func Kinds() []Kind {
	return []Kind{Read, Write, Delete, List, Grep, Shell, ShellStream, Spawn, Stdin, Fetch}
}

// IsShell reports whether the kind starts a process or talks to one.
func (k Kind) IsShell() bool { return k == Shell || k == ShellStream || k == Spawn || k == Stdin }

// IsEdit reports whether the kind is a file tool that changes the disk.
func (k Kind) IsEdit() bool { return k == Write || k == Delete }

// An Action is one thing that a provider asks for. It is plain data, so it can
// be shown to a judge or sent to another process.
type Action struct {
	Kind      Kind     `json:"kind"`
	Path      string   `json:"path,omitzero"` // for a command, its working folder
	Data      []byte   `json:"data,omitzero"`
	Ignore    []string `json:"ignore,omitzero"` // globs
	Search    Search   `json:"search,omitzero"`
	Command   string   `json:"command,omitzero"`
	TimeoutMs int64    `json:"timeoutMs,omitzero"` // 0 leaves it to the executor
	ShellID   uint32   `json:"shellId,omitzero"`
	URL       string   `json:"url,omitzero"`
}

// A Search says what a grep looks for, in ripgrep's terms.
type Search struct {
	Pattern    string `json:"pattern"`
	Glob       string `json:"glob,omitzero"`
	Type       string `json:"type,omitzero"` // a language, such as "go"
	IgnoreCase bool   `json:"ignoreCase,omitzero"`
	Multiline  bool   `json:"multiline,omitzero"`
	FilesOnly  bool   `json:"filesOnly,omitzero"` // report files and counts, not lines
	Before     int    `json:"before,omitzero"`
	After      int    `json:"after,omitzero"`
	Limit      int    `json:"limit,omitzero"` // matching lines, or files with FilesOnly
}
