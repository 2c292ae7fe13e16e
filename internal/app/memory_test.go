package app_test

import (
	"bufio"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"opencodex/internal/fake"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // pools let go in the second
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestARequestIsNotHeldWhileItsAnswerStreams(t *testing.T) {
	const size = 1 << 20
	everyPair(t, func(t *testing.T, c pairClient, w pairWire) {
		resume := make(chan struct{})
		p, _, model := w.start(t, fake.Reply{Text: "one two three", Pause: resume})
		long := strings.Repeat("x", 1<<10) // any such text, if it is kept, holds the whole body
		request := c.body(model, []string{"read"}, []step{
			{kind: "system", text: long}, userSaid(long), {kind: "assistant", text: long},
			modelCalled("a", "read", `{"path":"`+long+`"}`), toolReturned("a", long), userSaid(strings.Repeat("x", size)),
		})
		request["stream"] = true
		body := strings.Replace(marshalled(request), `"name":"read","parameters"`, `"name":"read","description":"`+long+`","parameters"`, 1)
		body = strings.Replace(body, `"input_schema"`, `"description":"`+long+`","input_schema"`, 1)
		resp := p.open(http.MethodPost, c.path, body)
		defer resp.Body.Close()
		if _, err := bufio.NewReader(resp.Body).ReadString('\n'); err != nil || resp.StatusCode != http.StatusOK {
			t.Fatal(resp.Status, err)
		}
		during := liveHeap()
		close(resume)
		if _, err := io.Copy(io.Discard, resp.Body); err != nil {
			t.Fatal(err)
		}
		p.stop()
		if held := during - liveHeap(); held > size/2 {
			t.Errorf("%d bytes more are live during the answer than after it, for a request of %d", held, size)
		}
		runtime.KeepAlive(body)
	})
}
