package proxy

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"opencodex/internal/dialect/responses"
	"opencodex/internal/turn"
)

func TestStoredResponsesAreBoundedInEntriesBytesAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := shelf{memories: new(memories)}
		store := func(n, size int) (id string) {
			req, err := responses.Decode([]byte(`{"model":"m","input":"` + strings.Repeat("x", size) + `"}`))
			if err != nil {
				t.Fatal(err)
			}
			req.Keep = func(m *responses.Memory) { id = m.ID; s.keep(m) }
			for range n {
				responses.NewEncoder(req).Whole(&turn.Reply{Parts: []turn.Part{turn.Say("a")}})
			}
			return id
		}
		for n, size := range map[int]int{maxMemories: 1, 64: maxMemoryBytes / 64} {
			if old, last := store(1, 1), store(n, size); s.recall(old) != nil || s.recall(last) == nil {
				t.Errorf("after %d of %d bytes, the oldest is kept or the newest is lost", n, size)
			}
		}
		last := store(1, 1)
		time.Sleep(maxMemoryAge + time.Second)
		if s.recall(last) != nil || len(s.byID) > 0 || s.bytes != 0 {
			t.Errorf("%d ids and %d bytes have outlived their age", len(s.byID), s.bytes)
		}
	})
}
