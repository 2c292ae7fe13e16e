package fake

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// A spy counts the failures that a server reports, without failing the test.
type spy struct {
	testing.TB
	failures atomic.Int32
}

func (s *spy) Errorf(string, ...any) { s.failures.Add(1) }

func call(t *testing.T, method, url, key, body string) (status int, reply string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Anthropic-Version", "2023-06-01")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(data)
}

func TestServerFollowsItsScriptAndFailsTheTestOffIt(t *testing.T) {
	watcher := &spy{TB: t}
	server := Chat(watcher,
		Reply{Text: "héllo world", Calls: []Call{{"c2", "read", `{"a":1}`}}, Usage: Usage{Input: 3, Output: 4}},
		Reply{Status: http.StatusTooManyRequests, Body: "slow down"},
		Reply{Compute: func(r Request) Reply { return Reply{Raw: "data: " + r.Model} }},
	).RequireKey("right")
	for i, step := range []struct {
		key, body        string
		status, failures int
		parts            []string
	}{
		{"wrong", goodChat, 401, 0, nil},
		{"right", `{"model":"coder"}`, 400, 1, []string{"messages is required"}},
		{"right", goodChat, 200, 1, []string{`"héllo"`, `" worl"`, `"arguments":"1}"`, `"finish_reason":"tool_calls"`, `"total_tokens":7`, "[DONE]"}},
		{"right", goodChat, 429, 1, []string{"slow down"}},
		{"right", goodChat, 200, 1, []string{"data: coder"}},
		{"right", goodChat, 400, 2, []string{"no reply left"}},
	} {
		status, reply := call(t, "POST", server.URL+"/chat/completions", step.key, step.body)
		if failures := int(watcher.failures.Load()); status != step.status || failures != step.failures {
			t.Errorf("step %d: status %d after %d failures, want %d after %d", i, status, failures, step.status, step.failures)
		}
		for _, part := range step.parts {
			if !strings.Contains(reply, part) {
				t.Errorf("step %d: the reply lacks %s:\n%s", i, part, reply)
			}
		}
	}
	if got := server.Requests(); len(got) != 4 || string(got[0].Body) != goodChat {
		t.Errorf("recorded %d requests, want the 4 valid ones as they were sent", len(got))
	}
	if _, list := call(t, "GET", server.ListModels("big").URL+"/models", "right", ""); !strings.Contains(list, `"id":"big"`) {
		t.Errorf("the model list is %s", list)
	}
}

func TestPauseHoldsTheStreamAfterItsFirstFragment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pause, recorder := make(chan struct{}), httptest.NewRecorder()
		go streamChat(&stream{w: recorder, pause: pause}, Request{}, Reply{Text: "firstlater"})
		synctest.Wait()
		if sent := recorder.Body.String(); !strings.Contains(sent, "first") || strings.Contains(sent, "later") {
			t.Errorf("while paused, sent %s", sent)
		}
		close(pause)
		synctest.Wait()
		if sent := recorder.Body.String(); !strings.Contains(sent, "later") {
			t.Errorf("after the pause, sent %s", sent)
		}
	})
}
