package cursor

import (
	"strings"
	"testing"
)

func inner(patch string) string {
	return strings.TrimSuffix(strings.TrimPrefix(patch, "*** Begin Patch\n"), "\n*** End Patch")
}

func TestEditsBecomePatches(t *testing.T) {
	for edits, want := range map[string]string{
		`"old_string":"a\nb\n","new_string":""`:                                                    "*** Update File: f\n@@\n-a\n-b",
		`"old_string":"","new_string":"*** End Patch\n\nx"`:                                        "*** Add File: f\n+*** End Patch\n+\n+x",
		`"edits":[{"old_string":"a","new_string":"b"},{"old_string":"c","new_string":"d"}]`:        "*** Update File: f\n@@\n-a\n+b\n@@\n-c\n+d",
		`"edits":[{"old_string":"a","new_string":"b\nc"},{"old_string":"c","new_string":"d"}]`:     "*** Update File: f\n@@\n-a\n+b\n+d",
		`"edits":[{"old_string":"a","new_string":"b"},{"old_string":"x\nb\ny","new_string":"z"}]`:  "*** Update File: f\n@@\n-x\n-a\n-y\n+z",
		`"edits":[{"old_string":"","new_string":"one two"},{"old_string":"two","new_string":"2"}]`: "*** Add File: f\n+one 2",
		`"old_string":"a"`: "each edit needs old_string and new_string",
		`"old_string":"a","new_string":"b","file_path":"f\n*** Delete File: g"`: "file_path must be one path",
	} {
		got, err := editPatch([]byte(`{"file_path":"f",` + edits + `}`))
		if err != nil {
			got = err.Error()
		}
		if inner(got) != want {
			t.Errorf("%s\n got %q\nwant %q", edits, inner(got), want)
		}
	}
}

func TestGitDiffsBecomePatches(t *testing.T) {
	const diff = "diff --git a/x b/y\nindex 1..2 100644\n--- a/x\n+++ b/y\n@@ -1,3 +1,3 @@ f\n a\n\n--- comment\n+b\n\\ No newline at end of file\n" +
		"--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+n\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-o\n"
	const want = "*** Update File: x\n*** Move to: y\n@@\n a\n \n--- comment\n+b\n*** Add File: new\n+n\n*** Delete File: old"
	if got := inner(fromUnifiedDiff(diff)); got != want {
		t.Errorf("got %q", got)
	}
	if partly := diff + "diff --git a/p b/q\nrename from p\nrename to q\n"; fromUnifiedDiff(partly) != partly {
		t.Error("a diff was rewritten without its rename")
	}
}
