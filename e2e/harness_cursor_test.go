package e2e

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"opencodex/e2e/internal/fakecursor"
)

// Cursor's own models and those of other vendors take history in different forms.
const (
	externalModel = "cursor/kimi-k3"
	nativeModel   = "cursor/composer-1"
)

type run = fakecursor.Run

// A cursorRig is the proxy in front of one scripted Cursor.
type cursorRig struct {
	*proxy
	upstream *fakecursor.Server
}

// cursorProvider is the config entry for upstream, with these keys on top.
func cursorProvider(upstream *fakecursor.Server, keys object) object {
	return merged(object{
		"adapter": "cursor", "baseUrl": upstream.URL, "apiKey": fakecursor.Token, "allowPrivateNetwork": true, "liveModels": false,
	}, keys)
}

func merged(base, more object) object {
	base = maps.Clone(base)
	maps.Copy(base, more)
	return base
}

func startCursor(t *testing.T, keys object, scripts ...fakecursor.Script) cursorRig {
	t.Helper()
	upstream := fakecursor.Start(func(fault error) { t.Error(fault) }).Script(scripts...)
	t.Cleanup(upstream.Close)
	config := object{"defaultProvider": "cursor", "providers": object{"cursor": cursorProvider(upstream, keys)}}
	return cursorRig{startProxy(t, config), upstream}
}

func execMode(mode string) object { return object{"nativeLocalExec": mode} }

// says is the script of a Run that only answers.
func says(pieces ...string) fakecursor.Script { return func(r *run) { r.End(pieces...) } }

// runs returns the Runs that reached Cursor, which must number n.
func (c cursorRig) runs(n int) []*run {
	c.t.Helper()
	runs := c.upstream.Runs()
	if len(runs) != n {
		c.t.Fatalf("Cursor got %d Runs, want %d", len(runs), n)
	}
	return runs
}

// ask sends a Responses request, by default "Hello." to the external model.
// Headers come as name and value. The result is the reply's JSON with more keys:
// "http" is its status, "said" its answer, "thought" its reasoning and "calls" its tool calls.
func (c cursorRig) ask(fields object, headers ...string) gjson.Result {
	c.t.Helper()
	return c.post("/v1/responses", fields, headers...)
}

func (c cursorRig) post(path string, fields object, headers ...string) gjson.Result {
	c.t.Helper()
	resp := c.send(path, fields, headers...)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(c.t, err)
	said, thought, calls := "", "", []any{}
	for _, item := range gjson.GetBytes(body, "output").Array() {
		switch kind := item.Get("type").String(); {
		case kind == "message":
			said += item.Get("content.0.text").String()
		case kind == "reasoning":
			thought += item.Get("summary.0.text").String() + item.Get("content.0.text").String()
		case strings.HasSuffix(kind, "_call"):
			calls = append(calls, item.Value())
		}
	}
	return gjson.Parse(toJSON(merged(fromJSON[object](c.t, string(body)),
		object{"http": resp.StatusCode, "said": said, "thought": thought, "calls": calls})))
}

// streamUntil starts a streamed turn and returns it, still open, once text has come.
func (c cursorRig) streamUntil(text string) io.Closer {
	c.t.Helper()
	body := c.send("/v1/responses", object{"stream": true}).Body
	for lines := bufio.NewScanner(body); !strings.Contains(lines.Text(), text); {
		if !lines.Scan() {
			c.t.Fatalf("the stream ended without %q: %v", text, lines.Err())
		}
	}
	return body
}

func (c cursorRig) send(path string, fields object, headers ...string) *http.Response {
	c.t.Helper()
	body := toJSON(merged(object{"model": externalModel, "input": "Hello."}, fields))
	req, err := http.NewRequestWithContext(bounded(c.t), http.MethodPost, c.URL+path, strings.NewReader(body))
	check(c.t, err)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	check(c.t, err)
	return resp
}

// A document is JSON that can be looked into by gjson path.
type document interface{ Get(string) gjson.Result }

// expect checks claims about doc. A claim is "path" (exists), "!path" (does not),
// "path = text", "path ~ part" or "path !~ part".
func expect(t *testing.T, doc document, claims ...string) {
	t.Helper()
	for _, claim := range claims {
		path, rest, _ := strings.Cut(claim, " ")
		op, want, _ := strings.Cut(rest, " ")
		path, absent := strings.CutPrefix(path, "!")
		got := doc.Get(path)
		holds := map[string]bool{
			"":   got.Exists() != absent,
			"=":  got.Exists() && got.String() == want,
			"~":  strings.Contains(got.String(), want),
			"!~": got.Exists() && !strings.Contains(got.String(), want),
		}
		if !holds[op] {
			t.Errorf("want %.300q, but %s is %.600q in\n%.1500s", claim, path, got.String(), doc.Get("@this").Raw)
		}
	}
}

// table runs each case as a parallel subtest.
func table[C any](t *testing.T, cases map[string]C, test func(*testing.T, C)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

type claims = []string

func message(role string, content any) object { return object{"role": role, "content": content} }

// function is a tool whose parameters are given as "name:type".
func function(name string, parameters ...string) object {
	properties := object{}
	for _, p := range parameters {
		key, kind, _ := strings.Cut(p, ":")
		properties[key] = object{"type": kind}
	}
	return object{"type": "function", "name": name, "description": "About " + name, "parameters": object{"type": "object", "properties": properties}}
}

func freeform(name string) object {
	return object{"type": "custom", "name": name, "description": "About " + name}
}

func weatherTool() object { return function("get_weather", "city:string", "days:integer") }

// weatherRound is a finished call of weatherTool in a request's input.
func weatherRound(n int, output any) []object {
	id := fmt.Sprint("call_", n)
	return []object{
		{"type": "function_call", "call_id": id, "name": "get_weather", "arguments": fmt.Sprintf(`{"days":%d}`, n)},
		{"type": "function_call_output", "call_id": id, "output": output},
	}
}
