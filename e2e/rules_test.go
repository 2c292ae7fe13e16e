package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
)

// Each round generates a rules file and a command, and asks both programs.
func TestRulesGetCodexsOwnVerdicts(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(6, 6))
	one := func(from ...string) string { return from[random.IntN(len(from))] }
	program := func() string {
		return one("git", "git", "rm", "/usr/bin/git", "/opt/x/git", "./rm", "/opt/../opt/x/rm")
	}
	word := func() string { return one("a", "a", "-f", "b c") }
	u, verdicts := newUser(t), map[string]bool{}
	path := filepath.Join(u.home, "generated.rules")
	for range 40 {
		source := one("", "host_executable(name = \"git\", paths = [\"/usr/bin/git\"])\n") + "why = \"é\"\n"
		for range 2 + random.IntN(4) {
			pattern := one(toJSON(one("git", "rm", program())), toJSON([]string{"git", program()})) + one("", "", ", "+toJSON(word()), ", "+toJSON([]string{word(), word()}))
			source += fmt.Sprintf("prefix_rule([%s], decision = %q%s)\n", pattern, one("allow", "prompt", "forbidden"), one("", `, justification = f"{why} {{x}}"`))
		}
		writeFile(t, path, source)
		args := append([]string{"execpolicy", "check", "--rules", path}, []string{"--pretty", "--resolve-host-executables"}[random.IntN(2):]...)
		if random.IntN(4) == 0 {
			args = args[:4]
		}
		args = append(args, []string{"--", program(), word(), word()}[:2+random.IntN(3)]...)
		theirs, ours := u.run(t, client(t, "codex"), args...), u.run(t, binary, args...)
		if ours.stdout != theirs.stdout {
			t.Fatalf("%q with\n%s\nwe say %s%s\nCodex says %s%s", args, source, ours.stdout, ours.stderr, theirs.stdout, theirs.stderr)
		}
		verdicts[fromJSON[struct{ Decision string }](t, theirs.stdout).Decision] = true
	}
	if len(verdicts) != 4 {
		t.Errorf("the commands met only %v", verdicts)
	}
}
