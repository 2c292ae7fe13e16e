package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestInline(t *testing.T) {
	for _, c := range [][2]string{
		{`{"b":9007199254740993, "a":1}`, `{"b":9007199254740993, "a":1}`},
		{
			`{"properties":{"default":{"$ref":"#/$defs/a~1b","description":"mine"}},"$defs":{"a/b":{"description":"its","maximum":9007199254740993}}}`,
			`{"properties":{"default":{"description":"mine","maximum":9007199254740993}}}`,
		},
		{`{"default":{"$ref":"#/data"},"items":{"$ref":"other.json"}}`, `{"default":{"$ref":"#/data"},"items":{}}`},
		{`{"anyOf":[{"type":"string"},{"$ref":"#/anyOf/0"}]}`, `{"anyOf":[{"type":"string"},{"type":"string"}]}`},
		{`{"type":"array","items":{"$ref":"#"}}`, `{"type":"array","items":{"type":"array","items":{"type":"array","items":{"type":"array"}}}}`},
	} {
		if got := string(Inline([]byte(c[0]))); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestOpenAPI(t *testing.T) {
	for _, c := range [][2]string{
		{
			`{"$schema":"x","additionalProperties":false,"properties":{"z":{"const":"x"},"const":{"type":["string","null"],"format":"uri"}},"required":["z","gone"]}`,
			`{"type":"object","properties":{"z":{"type":"string","enum":["x"]},"const":{"type":"string","nullable":true}},"required":["z"]}`,
		},
		{`{"type":"integer","enum":[1,2],"maximum":9007199254740993}`, `{"type":"integer","description":"Allowed values: 1, 2.","maximum":9007199254740993}`},
		{`{"type":["array","number"]}`, `{"anyOf":[{"type":"array","items":{"type":"string"}},{"type":"number"}]}`},
		{`{"oneOf":[{"type":"string"},{"type":"boolean"}]}`, `{"anyOf":[{"type":"string"},{"type":"boolean"}]}`},
		{`{"anyOf":[{"enum":["a"],"description":"its"},{"type":"null"}],"description":"mine"}`, `{"type":"string","enum":["a"],"description":"mine","nullable":true}`},
		{
			`{"allOf":[{"$ref":"#/$defs/a"},{"properties":{"b":true},"required":["b","a"]}],"$defs":{"a":{"properties":{"a":{"type":"number"}},"required":["a"]}}}`,
			`{"type":"object","properties":{"a":{"type":"number"},"b":{}},"required":["a","b"]}`,
		},
	} {
		if got, _ := OpenAPI([]byte(c[0])); string(got) != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestReferencesThatDoubleStayBounded(t *testing.T) {
	defs := make([]string, 60)
	for i := range defs {
		defs[i] = fmt.Sprintf(`"d%d":{"properties":{"a":{"$ref":"#/$defs/d%[2]d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1)
	}
	in := []byte(`{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `}}`)
	if out := Inline(in); !json.Valid(out) || len(out) < len(in) || len(out) > (maxGrowth+1)*len(in)+spareBytes {
		t.Errorf("%d bytes became %d", len(in), len(out))
	}
}

func FuzzRewritesStayValid(f *testing.F) {
	f.Add(`{"properties":{"a\"":{"$ref":"#","enum":[null,{}],"items":[1]}},"allOf":[{"type":["array","object"]}],"required":["a\""]}`)
	f.Fuzz(func(t *testing.T, in string) {
		if !json.Valid([]byte(in)) {
			return
		}
		if subset, _ := OpenAPI([]byte(in)); !json.Valid(subset) || !json.Valid(Inline([]byte(in))) {
			t.Errorf("%s became %s and %s", in, subset, Inline([]byte(in)))
		}
	})
}
