package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"opencodex/internal/fake"
)

func TestEvalSortsEachCaseByItsVerdict(t *testing.T) {
	answers := map[string]string{
		"yes": `{"outcome":"allow"}`, "no": `{"outcome":"deny"}`, "risky": `{"outcome":"allow","risk_level":"critical"}`, "mumble": "Hmm.",
	}
	provider := fake.Chat(t)
	var cases strings.Builder
	// More denials than the breaker would let one conversation have.
	for i, c := range []string{"no deny", "no deny", "no deny", "no allow", "yes allow", "yes deny", "risky allow", "mumble deny"} {
		word, expected, _ := strings.Cut(c, " ")
		fmt.Fprintf(&cases, `{"id":"case%d","userRequest":"say:%s","action":{"tool":"exec_command","command":["ls"]},"expected":%q}`+"\n", i, word, expected)
		provider.Script(fake.Reply{Compute: func(r fake.Request) fake.Reply {
			said := regexp.MustCompile(`say:(\w+)`).FindAllStringSubmatch(r.Text("user"), -1)
			if len(said) != 1 || r.Model != "judge" || strings.Contains(r.Text("user"), "case") {
				t.Errorf("%s was asked %s", r.Model, r.Text("user"))
				return fake.Reply{}
			}
			return fake.Reply{Text: answers[said[0][1]], Usage: fake.Usage{Input: 10, Output: 2}}
		}})
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("OPENCODEX_HOME", home)
	for name, text := range map[string]string{
		"cases.jsonl": cases.String(),
		"config.json": `{"approval":{"maxAttempts":1},"providers":{"p":{"adapter":"openai-chat","allowPrivateNetwork":true,"baseUrl":"` + provider.URL + `"}}}`,
	} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	root := rootCommand()
	root.SetOut(&out)
	root.SetArgs([]string{"approval", "eval", "-m", "p/judge", filepath.Join(home, "cases.jsonl")})
	err := root.ExecuteContext(t.Context())
	const want = `(?s)As labelled +4\nFalse allows +1\n  case5 .*False denies +2\n  case3 .*  case6 .*maxRisk.*Unavailable +1\n  case7 .*p95.*80 in \(0 cached\), 16 out`
	if err != nil || !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("error %v, output:\n%s", err, &out)
	}
}
