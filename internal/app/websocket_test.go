package app_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"opencodex/internal/fake"
)

func startSockets(t *testing.T, url, settings string) *running {
	t.Helper()
	return start(t, `{"websockets":true,`+settings+`"providers":{"p":`+chatProvider(url)+`}}`)
}

type socket struct {
	*websocket.Conn
	t *testing.T
}

func (p *running) dialSocket(header http.Header) (socket, int) {
	p.t.Helper()
	conn, resp, err := new(websocket.Dialer).DialContext(p.t.Context(), "ws"+strings.TrimPrefix(p.URL(), "http")+"/v1/responses", header)
	if resp == nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	if conn != nil {
		p.t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	}
	return socket{conn, p.t}, resp.StatusCode
}

func (s socket) create(members string) socket {
	s.t.Helper()
	if err := s.WriteMessage(websocket.TextMessage, []byte(`{"type":"response.create","model":"p/m","store":false,`+members+`}`)); err != nil {
		s.t.Fatal(err)
	}
	return s
}

// until returns the first frame that ends a turn or has one of the types.
func (s socket) until(types ...string) string {
	s.t.Helper()
	for {
		_, frame, err := s.ReadMessage()
		if err != nil {
			s.t.Fatal(err)
		}
		if slices.Contains(append(types, "error", "response.completed", "response.failed"), gjson.GetBytes(frame, "type").Str) {
			return string(frame)
		}
	}
}

func TestASocketCarriesAConversationInIncrements(t *testing.T) {
	up := fake.Chat(t, fake.Reply{Text: "one"}, fake.Reply{Status: 429, Header: http.Header{"Retry-After": {"9"}}}, fake.Reply{Text: "two"})
	s, _ := startSockets(t, up.URL, `"maxInboundBodyBytes":2097152,`).dialSocket(nil)
	after := func(frame, input string) string {
		return fmt.Sprintf(`"previous_response_id":%s,"input":%q`, gjson.Get(frame, "response.id").Raw, input)
	}
	warm := s.create(`"generate":false,"input":[{"role":"developer","content":"rules"}]`).until()
	first := s.create(after(warm, "hi")).until()
	expect(t, s.create(after(warm, "stale")).until(), "[status,error.code]", `[400,"previous_response_not_found"]`)
	expect(t, s.create(after(first, strings.Repeat("x", 3<<20))).until(), "status", "413")
	expect(t, s.create(after(first, strings.Repeat("x", 2<<20-150))).until(), "status", "413")
	expect(t, s.create(after(first, "next")).until(), "[status,headers.retry-after]", `[429,"9"]`)
	expect(t, s.create(after(first, "next")).until(), "response.output.0.content.0.text", "two")
	expect(t, string(up.Requests()[2].Body), "messages.#.content", `["rules","hi","one","next"]`)
}

func TestTheHandshakeNeedsTheSettingAndATrustedOrigin(t *testing.T) {
	url := fake.Chat(t).URL
	on := startSockets(t, url, "")
	_, off := startChat(t, url).dialSocket(nil)
	_, foreign := on.dialSocket(http.Header{"Origin": {"https://evil.example"}})
	_, control := on.dialSocket(nil)
	if off != http.StatusUpgradeRequired || foreign != http.StatusForbidden || control != http.StatusSwitchingProtocols {
		t.Errorf("off: %d, foreign origin: %d, control: %d", off, foreign, control)
	}
}

func TestLeavingASocketCancelsASilentProvider(t *testing.T) {
	asked, left := make(chan struct{}), make(chan struct{})
	up := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		close(asked)
		<-r.Context().Done()
		close(left)
	}))
	t.Cleanup(up.Close)
	s, _ := startSockets(t, up.URL, "").dialSocket(nil)
	s.create(`"input":"hi"`)
	<-asked
	_ = s.Close()
	select {
	case <-left:
	case <-time.After(20 * time.Second): // before any keep-alive could find out
		t.Error("the provider is still being waited for")
	}
}

func TestShutdownClosesIdleSocketsAndDrainsBusyOnes(t *testing.T) {
	for drain, want := range map[string]string{"600000": "response.completed", "1": "response.failed"} {
		release := make(chan struct{})
		p := startSockets(t, fake.Chat(t, fake.Reply{Text: "a long answer", Pause: release}).URL, `"shutdownTimeoutMs":`+drain+`,`)
		idle, _ := p.dialSocket(nil)
		busy, _ := p.dialSocket(nil)
		busy.create(`"input":"hi"`).until("response.output_text.delta")
		go p.stop()
		if _, _, err := idle.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseGoingAway) {
			t.Errorf("the idle socket: %v", err)
		}
		if want == "response.completed" {
			close(release)
		}
		expect(t, busy.until(), "type", want)
		p.stop()
	}
}
