package turn

import "strings"

// PatchFormat teaches Codex's patch format. Codex itself conveys it only
// through a grammar, which other providers cannot take.
const PatchFormat = `A patch is plain text in this form. It is not a unified diff: it has no line numbers and no code fence.

*** Begin Patch
*** Add File: docs/new.md
+Every line of a new file starts with a plus.
*** Update File: src/app.py
@@ def greet(name):
     if not name:
-        return "hi"
+        return "hello"
     return "hello " + name
*** Delete File: old.txt
*** End Patch

- The first line is exactly "*** Begin Patch" and the last exactly "*** End Patch". One patch may touch many files.
- Paths are relative to the working folder. To rename, put "*** Move to: new/path" right under "*** Update File:".
- Each hunk opens with "@@", optionally followed by an earlier line, such as the function's header, that says where to look.
- In a hunk every line starts with a space (unchanged), "-" (removed) or "+" (added).
- Copy unchanged and removed lines exactly, indentation included. Give about three unchanged lines on each side, or more if they would match twice. Keep hunks in file order.
- Close a hunk with "*** End of File" when it must match at the very end.`

// The lines that open and close a patch.
const (
	PatchBegin = "*** Begin Patch"
	PatchEnd   = "*** End Patch"
)

// barePatch removes what models put round a patch and Codex refuses: a code
// fence, and stars after the first and last line. A clean patch stays as it is.
func barePatch(input string) string {
	before, body, opened := strings.Cut(input, PatchBegin)
	end := strings.LastIndex(body, "\n"+PatchEnd)
	if !opened || end < 0 {
		return input
	}
	body, after := body[:end+1], body[end+1+len(PatchEnd):]
	before, after = strings.TrimSpace(before), strings.TrimSpace(after)
	fenced := strings.HasPrefix(before, "```") && !strings.Contains(before, "\n")
	starred := strings.HasPrefix(body, " ***") || strings.HasPrefix(after, "***")
	if !fenced && (before != "" || !starred) || strings.Trim(after, "*` \r\n") != "" {
		return input
	}
	return PatchBegin + strings.TrimPrefix(body, " ***") + PatchEnd
}

// PatchLines puts mark before each line of text.
func PatchLines(mark, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(mark + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}

// PatchedFiles returns the paths that a patch names.
func PatchedFiles(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		for _, header := range []string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "} {
			if path, ok := strings.CutPrefix(strings.TrimSpace(line), header); ok {
				files = append(files, path)
			}
		}
	}
	return files
}
