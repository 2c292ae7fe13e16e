package execpolicy

import "testing"

func TestOnlyAnExactOnOrTheBareLegacyFlagRuns(t *testing.T) {
	for _, c := range []struct {
		setting string
		legacy  bool
		want    Mode
	}{
		{"", false, Off}, {"", true, On}, {"on", false, On}, {"off", true, Off},
		{"codex-sandbox", true, CodexSandbox}, {"On", true, Off}, {"on ", true, Off},
	} {
		if got := ResolveMode(c.setting, c.legacy); got != c.want {
			t.Errorf("ResolveMode(%q, %v) = %v, want %v", c.setting, c.legacy, got, c.want)
		}
	}
}

func TestZeroValuesAndUnknownKindsRefuse(t *testing.T) {
	on := Policy{Mode: On}
	for _, kind := range Kinds() {
		if a := (&Action{Kind: kind}); on.Decide(a).Verdict != Ran || (Policy{}).Decide(a).Verdict != (Decision{}).Verdict {
			t.Errorf("%s: on gives %v and the zero policy %v", kind, on.Decide(a), Policy{}.Decide(a))
		}
	}
	for _, kind := range []Kind{"", Unknown, "piBashArgs"} {
		if d := on.Decide(&Action{Kind: kind}); d.Verdict.String() != "refused" {
			t.Errorf("kind %q: %v", kind, d)
		}
	}
}

func TestNarrowingNeverAddsPower(t *testing.T) {
	all := []Policy{{}, OffBecause("x"), {Mode: CodexSandbox}, {Mode: On}, {Mode: On, AllowPrivateNetwork: true}}
	for _, p := range all {
		for _, q := range all {
			if n := p.Narrow(q); n.Runs() != (p.Runs() && q.Runs()) || n.AllowPrivateNetwork != (p.AllowPrivateNetwork && q.AllowPrivateNetwork) {
				t.Errorf("%+v narrowed by %+v = %+v", p, q, n)
			}
		}
	}
}

func TestTheTableOfModesAndSandboxes(t *testing.T) {
	box := &Sandbox{Workspaces: []string{"/w"}, Network: true}
	for _, c := range []struct {
		policy        Policy
		shell, others Verdict
	}{
		{Policy{}, Refused, Refused}, {Policy{Sandbox: box}, Refused, Refused},
		{Policy{Mode: CodexSandbox}, HandedOver, Refused}, {Policy{Mode: CodexSandbox, Sandbox: box}, Ran, Ran},
		{Policy{Mode: On}, Ran, Ran}, {Policy{Mode: On, Sandbox: box}, Ran, Ran},
	} {
		for kind, want := range map[Kind]Verdict{
			Shell: c.shell, ShellStream: c.shell, Read: c.shell, List: c.shell, Grep: c.shell,
			Write: c.others, Delete: c.others, Spawn: c.others, Stdin: c.others, Fetch: c.others,
		} {
			if got := c.policy.Decide(&Action{Kind: kind}).Verdict; got != want {
				t.Errorf("%+v, %s: %v, want %v", c.policy, kind, got, want)
			}
		}
	}
}

func TestSandboxesThatDifferAllowNothing(t *testing.T) {
	boxes := func() []*Sandbox {
		w := []string{"/w"}
		return []*Sandbox{nil, {Workspaces: w}, {Workspaces: []string{"/x"}}, {Workspaces: w, ReadOnly: true}, {Workspaces: w, Network: true}, {Workspaces: w, Hidden: w}}
	}
	for i, a := range boxes() {
		for j, b := range boxes() {
			n := Policy{Mode: On, Sandbox: a}.Narrow(Policy{Mode: On, Sandbox: b})
			if n.Runs() != (i == j) || n.Unconfined() != (i+j == 0) || n.HandsOver() {
				t.Errorf("%+v narrowed by %+v = %+v", a, b, n)
			}
		}
	}
}
