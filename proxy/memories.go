package proxy

import (
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"opencodex/internal/dialect/responses"
	"opencodex/internal/turn"
)

// The bounds of the responses that are stored for previous_response_id.
const (
	maxMemories    = 1000
	maxMemoryBytes = 64 << 20
	maxMemoryAge   = time.Hour
)

// memories is the store of finished responses. The oldest go first; a client that misses one sends its whole input.
type memories struct {
	mu    sync.Mutex
	byID  map[memoryKey]*responses.Memory
	queue []stored // oldest first
	bytes int
}

type owner [sha256.Size]byte

type memoryKey struct {
	owner owner
	id    string
}

type stored struct {
	*responses.Memory
	owner owner
	at    time.Time
}

// A shelf is the part of the store that one credential can see.
type shelf struct {
	*memories
	caller turn.Caller
}

func (m *memories) of(r *http.Request) shelf { return shelf{m, callerOf(r)} }

func (s shelf) owner() owner {
	return sha256.Sum256([]byte(s.caller.KeyID + "\n" + s.caller.Token + "\n" + s.caller.Header.Get("X-Api-Key")))
}

func (s shelf) recall(id string) *responses.Memory {
	key := memoryKey{s.owner(), id}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trim()
	return s.byID[key]
}

func (s shelf) keep(m *responses.Memory) {
	if m.Size() > maxMemoryBytes {
		return
	}
	entry := stored{m, s.owner(), time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[memoryKey]*responses.Memory{}
	}
	for _, id := range m.IDs() {
		s.byID[memoryKey{entry.owner, id}] = m
	}
	s.queue, s.bytes = append(s.queue, entry), s.bytes+m.Size()
	s.trim()
}

func (m *memories) trim() {
	for len(m.queue) > 0 && (len(m.queue) > maxMemories || m.bytes > maxMemoryBytes || time.Since(m.queue[0].at) > maxMemoryAge) {
		old := m.queue[0]
		for _, id := range old.IDs() {
			if key := (memoryKey{old.owner, id}); m.byID[key] == old.Memory {
				delete(m.byID, key)
			}
		}
		m.queue[0] = stored{}
		m.queue, m.bytes = m.queue[1:], m.bytes-old.Size()
	}
}
