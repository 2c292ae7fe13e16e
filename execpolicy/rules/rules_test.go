package rules

import (
	"os"
	"strings"
	"testing"
)

func load(t testing.TB, source string) *Set {
	t.Helper()
	var s Set
	if err := s.Load("test.rules", source); err != nil {
		t.Fatal(err)
	}
	return &s
}

func sample(t testing.TB) *Set {
	t.Helper()
	source, err := os.ReadFile("testdata/thirty.rules")
	if err != nil {
		t.Fatal(err)
	}
	return load(t, string(source))
}

func TestThirtyVerdictsOfCodex(t *testing.T) {
	s := sample(t)
	for command, want := range map[string]Decision{
		"git status": Allow, "git log --oneline -5": Allow, "git": None, "git -C sub status": None, "git statuses": None, "Git status": None,
		"git push origin main": Prompt, "git push --force origin main": Forbidden, "git push origin main --force": Prompt,
		"git diff --output=x.txt": Allow, "pnpm run lint": Allow, "npm run build": None, "npm test": None,
		"rm notes.txt": Prompt, "rm -rf build": Forbidden, "rm -fr build": Prompt, "make test": Prompt, "go vet ./...": Allow,
		"cat README.md": None, "cat *.md": Allow, "/usr/bin/git status": None,
		"R /usr/bin/git status": Allow, "R /opt/other/git status": None, "R /opt/other/rm -rf build": Forbidden,
		"R ./rm -rf build": Forbidden, "R /opt/tools/make install": Allow,
		"env rm -rf build": None, "sudo rm -rf build": None, "bash -lc 'rm -rf build'": None, "git status && rm -rf build": Allow,
	} {
		argv, _ := splitWords(command)
		matches := s.Check(argv)
		if argv[0] == "R" {
			matches = s.Resolve(argv[1:], "/work")
		}
		if got := Strictest(matches).Decision; got != want {
			t.Errorf("%s: %q, want %q", command, got, want)
		}
	}
}

func TestAVisibleCommandCountsAndOnlyAPlainScriptIsAllowed(t *testing.T) {
	s := sample(t)
	for want, scripts := range map[Decision][]string{
		Forbidden: {
			"rm -rf x", "git status && /bin/rm -rf x | cat", "rm -rf x > log", `'rm' "-rf" x`, `r\m -r''f x`, `$'\x72m' -rf x`, "A=1 rm -rf $HOME/*",
			"(rm -rf x)", "rm -rf x & wait", "echo $(rm -rf x)", "echo \"`rm -rf x`\"", "cat <(rm -rf x)", "A=$(rm -rf x)", "f() { rm -rf x; }",
			"if true; then rm -rf x; fi", "cat <<E\n$(rm -rf x)\nE", "env A=1 sudo -u me rm -rf x", "find . -exec rm -rf {} +",
			`bash -ec "rm -rf $D"`, "eval rm -rf x", "sh <<E\nrm -rf x\nE", "bash <<< 'rm -rf x'", "rm -rf x\n)",
			"sh <<E\nrm -rf x", "sh <<-'E F'\n\trm -rf x", "rm -rf x <<E", "cat <<A <<B\nA\n$(rm -rf x)", "sh <<E; true\nrm -rf x\nE", "'sh' <<E\nrm -rf x\nE",
			"((rm -rf x))", "(((rm -rf x)))", "true && ((rm -rf x) )", "[[ a || rm -rf x ]]", `git status $'\' ; rm -rf x #'`,
			")\nrm -rf x", "true); rm -rf x; (true", "rm -rf x && echo ${a b}", "echo ${(U)a}; rm -rf x", "if true; then rm -rf x", "echo \xff; rm -rf x", `sh -c ") ; rm -rf x"`,
		},
		Prompt: {"git status; rm x", "((rm -f))", "rm $FLAGS x", strings.Repeat("(", maxScript+1), strings.Repeat("eval ", 20) + "x", strings.Repeat("if ", 1000)},
		Allow:  {"git status", "git status && go vet ./... | git diff\n'git' log", "/usr/bin/git status", `sh -c "git status"`, "cat '*.md'"},
		None: {
			"", "echo rm -rf x", "echo $((rm -rf))", "echo '((rm -rf x))'", "cat <<'E'\nrm -rf x\nE", "git status; ls", "git status > f", "git diff $X", "git diff *", "A=1 git status", "(git status)",
			"git status &", "! git status", "./go vet", "./sh -c 'git status'", "env git status", "git status; )", "cat *.md", "A=1; git status",
			"cat <<E\nrm -rf x", "cat <<E\nrm -rf x\nE\n)", ")\ncat <<E\nrm -rf x\nE", "if true; then\ncat <<'E'\nrm -rf x\nE\n", "git status <<E",
		},
	} {
		for _, script := range scripts {
			if got := s.Script(script, "/work").Decision; got != want || s.Command([]string{"bash", "-lc", script}, "/work").Decision != want {
				t.Errorf("%.60q: %q, want %q", script, got, want)
			}
		}
	}
}

func TestFilesAreFullStarlark(t *testing.T) {
	s := load(t, "\ufeff# it's f\"{not}\" code\r\ndef deny(tool):\r\n    prefix_rule([tool], 'forbidden', justification = f\"no {{{tool}}} # {tool}\")\r\n"+
		"for t in ['a', 'f\"{x}\"']:\r\n    deny(t)\r\n")
	if got := Strictest(s.Check([]string{"a"})).Reason(); got != "no {a} # a" || s.Check([]string{`f"{x}"`}) == nil {
		t.Errorf("got %q", got)
	}
}

func TestABadFileIsNamedWithItsLine(t *testing.T) {
	for _, source := range []string{
		`prefix_rule(`, `prefix_rule([])`, `prefix_rule(["a", []])`, `prefix_rule([1])`, `prefix_rule(["a"], decision = "deny")`, `prefix_rule(["a"], why = "x")`,
		`prefix_rule(["a"], justification = " ")`, `prefix_rule(["a"], match = ["b"])`, `prefix_rule(["a"], not_match = [["a", "b"]])`, `prefix_rule(["a"], match = ["a '"])`,
		`network_rule("*.x.test", "https", "deny")`, `network_rule("https://x.test", "https", "deny")`, `network_rule("x.test", "ftp", "allow")`,
		`host_executable("git", ["~/git"])`, `host_executable("git", ["/bin/got"])`, `host_executable("a/b", [])`,
		`load("other.rules", "x")`, `[0 for a in range(100000) for b in range(100000) if False]`, `f"{missing}"`, "\x00\nprefix_rule(['a'], 'forbidden')",
	} {
		if err := new(Set).Load("my.rules", "\n"+source); err == nil || !strings.HasPrefix(err.Error(), "my.rules:2") {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func FuzzAddingAForbiddenLineForbids(f *testing.F) {
	s := sample(f)
	f.Add("echo $(a) <<E\n`b`\nE")
	f.Fuzz(func(t *testing.T, script string) {
		if got := s.Script("rm -rf x\ntrue\n"+script, "/"); got.Decision != Forbidden && got.Justification != tooComplex.Justification {
			t.Errorf("got %+v", got)
		}
	})
}
