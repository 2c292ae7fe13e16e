package management

import (
	"strings"
	"testing"
)

const oneTarget = `"targets":[{"provider":"a","model":"m"}]`

func TestPatchingAComboKeepsWhatItDoesNotName(t *testing.T) {
	a := start(t, `{"defaultProvider":"a","providers":{"a":{`+chat+`}},"combos":{"c":{`+oneTarget+`,"remark":"mine","alias":"daily"}}}`)
	before := a.file()
	a.expect("PATCH /api/combos?id=c", `{"strategy":"psychic"}`, 400, "strategy")
	a.expect("PATCH /api/combos?id=d", `{`+oneTarget+`}`, 404, "no combo")
	a.expect("PATCH /api/combos", `{`+oneTarget+`}`, 400, "id is missing")
	if a.file() != before {
		t.Fatalf("a refused change was saved: %s", a.file())
	}
	a.expect("PATCH /api/combos?id=c", `{"strategy":"random","alias":null}`, 200, `"strategy":"random"`)
	if want := `"c":{` + oneTarget + `,"remark":"mine","strategy":"random"}`; !strings.Contains(a.file(), want) {
		t.Errorf("the file is %s, want %s", a.file(), want)
	}
}

func TestRemovingAComboWithASpaceInItsNameSparesItsNamesake(t *testing.T) {
	a := start(t, `{"defaultProvider":"a","providers":{"a":{`+chat+`}},"combos":{"c":{`+oneTarget+`},"c ":{}}}`)
	a.expect("DELETE /api/combos?id=c+", "", 200, "")
	if want := `"combos":{"c":{` + oneTarget + `}}`; !strings.Contains(a.file(), want) {
		t.Errorf("the file is %s, want %s", a.file(), want)
	}
}
