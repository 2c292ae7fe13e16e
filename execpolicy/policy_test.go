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
