package codex

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const byteOrderMark = "\uFEFF"

// A document is a config.toml that parses, with the place of everything in it.
type document struct {
	text    string
	values  map[string]any // as Codex sees them
	entries []entry
}

// An entry is a comment on its own line, a table's header, or a key with its value.
type entry struct {
	kind       unstable.Kind
	key        string // in full, from the root
	value      string // a string's content, a comment's text, or else the source
	start, end int    // its whole lines
	valueEnd   int    // where a comment may follow
}

func parse(text string) (*document, error) {
	body := strings.TrimPrefix(text, byteOrderMark)
	skipped := len(text) - len(body)
	d := &document{text: text}
	if err := toml.Unmarshal([]byte(body), &d.values); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, fmt.Errorf("it is not TOML in UTF-8 (%w)", err)
	}
	p := unstable.Parser{KeepComments: true}
	p.Reset([]byte(body))
	var table []string
	for p.NextExpression() {
		node := p.Expression()
		e, at := entry{kind: node.Kind, value: string(node.Data)}, node.Raw
		switch node.Kind {
		case unstable.Comment:
		case unstable.KeyValue:
			e.key, e.value = strings.Join(slices.Concat(table, keyOf(node)), "."), string(p.Raw(at))
			if node.Value().Kind == unstable.String {
				e.value = string(node.Value().Data)
			}
		default:
			table, at = keyOf(node), node.Child().Raw
			e.key = strings.Join(table, ".")
		}
		e.start = skipped + strings.LastIndexByte(body[:at.Offset], '\n') + 1
		e.valueEnd, e.end = skipped+int(at.Offset+at.Length), len(text)
		if i := strings.IndexByte(text[e.valueEnd:], '\n'); i >= 0 {
			e.end = e.valueEnd + i + 1
		}
		d.entries = append(d.entries, e)
	}
	return d, p.Error()
}

func keyOf(node *unstable.Node) (parts []string) {
	for it := node.Key(); it.Next(); {
		parts = append(parts, string(it.Node().Data))
	}
	return parts
}

// find returns the entry with this key, or nil.
func (d *document) find(key string) *entry {
	if i := slices.IndexFunc(d.entries, func(e entry) bool { return e.key == key }); i >= 0 {
		return &d.entries[i]
	}
	return nil
}

// setting returns a root key's text, or "".
func (d *document) setting(key string) string {
	text, _ := d.values[key].(string)
	return text
}

// provider returns the model provider that has our name, or nil.
func (d *document) provider() map[string]any {
	providers, _ := d.values[keyProviders].(map[string]any)
	ours, _ := providers[providerID].(map[string]any)
	return ours
}

// top is where a root key is sure to be one: at the start, but after the line that names an editor's schema.
func (d *document) top() int {
	if len(d.entries) > 0 && d.entries[0].kind == unstable.Comment && strings.HasPrefix(d.entries[0].value, "#:schema") {
		return d.entries[0].end
	}
	return len(d.text) - len(strings.TrimPrefix(d.text, byteOrderMark))
}

// An edit replaces a range of the text.
type edit struct {
	start, end int
	text       string
}

// insert makes the edit that adds lines at an offset, with the line ends of the file.
func (d *document) insert(at int, lines ...string) edit {
	newline := "\n"
	if first, _, _ := strings.Cut(d.text, "\n"); strings.HasSuffix(first, "\r") {
		newline = "\r\n"
	}
	if before := d.text[:at]; before != "" && before != byteOrderMark && !strings.HasSuffix(before, "\n") {
		lines = slices.Insert(lines, 0, "")
	}
	return edit{at, at, strings.Join(lines, newline) + newline}
}

// remove makes the edit that takes a key out, and leaves a comment that follows it.
func (d *document) remove(e *entry) edit {
	if i := strings.IndexByte(d.text[e.valueEnd:e.end], '#'); i >= 0 {
		return edit{e.start, e.valueEnd + i, ""}
	}
	return edit{e.start, e.end, ""}
}

// apply makes edits that do not overlap, and parses the result.
func (d *document) apply(edits []edit) (*document, error) {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	var out strings.Builder
	at := 0
	for _, e := range edits {
		out.WriteString(d.text[at:e.start] + e.text)
		at = e.end
	}
	return parse(out.String() + d.text[at:])
}
