package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A workload is one request and its reply, repeated.
type workload struct {
	name     string
	client   dialect
	provider wire

	instructionBytes, tools, items, itemBytes, deltas int

	clients, requests int // in flight at once; per round
}

func workloads() []workload {
	return []workload{{
		name: "turn", client: responses(), provider: chat(),
		instructionBytes: 24_000, tools: 20, items: 60, itemBytes: 2_320, deltas: 500,
		clients: 8, requests: 200,
	}}
}

func (w workload) request() []byte { return w.client.request(w) }

// marks is how many texts the request holds: each must reach the provider.
func (w workload) marks() int { return 1 + w.tools + w.items }

// mark ends every text in a request.
const mark = "END-OF-TEXT"

// passage is the stuff of a coding session: prose, code, quotes, tabs and some non-ASCII.
const passage = `The handler reads "config.json" once, then checks each entry — see the naïve loop below.
func load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil && len(data) < 1 {
		return nil, fmt.Errorf("read %q: %w\n", path, err)
	}
	return parse(data)
}
Every test passes now ✓, apart from the one that expects 設定 in the title. I will look at that next,
because the fixture was saved with another encoding and the comparison is made byte by byte.
`

// text returns about size bytes, numbered so that no two texts are equal.
func text(n, size int) string {
	body := strings.Repeat(passage, size/len(passage)+1)[:size]
	return fmt.Sprintf("%d. %s %s", n, strings.ToValidUTF8(body, ""), mark)
}

// answer returns the reply's text in pieces of about a token each.
func (w workload) answer() []string {
	words := strings.SplitAfter(passage, " ")
	pieces := make([]string, w.deltas)
	for i := range pieces {
		pieces[i] = words[i%len(words)]
	}
	return pieces
}

type object = map[string]any

// encode escapes no more than real clients and providers do.
func encode(v any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // only plain data is passed
	}
	return strings.TrimSuffix(out.String(), "\n")
}
