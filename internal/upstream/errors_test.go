package upstream

import (
	"net/http"
	"testing"
	"time"

	"opencodex/internal/turn"
)

func TestProviderErrorsAreClassified(t *testing.T) {
	e := &Endpoint{Key: "sk-made-up"}
	for _, c := range []struct {
		status  int
		body    string
		kind    turn.ErrorKind
		answer  int
		message string
	}{
		{400, `{"error":{"message":"This model's Maximum Context Length is 8"}}`, turn.Overflow, 400, "This model's Maximum Context Length is 8"},
		{400, `[{"error":{"code":400,"message":"input token count (9) exceeds the maximum"}}]`, turn.Overflow, 400, "input token count (9) exceeds the maximum"},
		{413, `<html>too big</html>`, turn.Overflow, 400, "<html>too big</html>"},
		{413, `{"error":{"message":"tokens per minute","code":"rate_limit_exceeded"}}`, turn.RateLimited, 429, "tokens per minute"},
		{429, `{"error":{"message":"prompt is too long for this minute"}}`, turn.RateLimited, 429, "prompt is too long for this minute"},
		{400, `{"error":{"message":"name: string too long"}}`, turn.Invalid, 400, "name: string too long"},
		{429, `{"error":{"message":"pay","type":"insufficient_quota"}}`, turn.OutOfQuota, 429, "pay"},
		{401, `{"error":"bad key sk-made-up"}`, turn.Unauthorized, 401, "bad key [redacted]"},
		{404, `{"detail":"no such model"}`, turn.UnknownModel, 404, "no such model"},
		{503, ``, turn.Upstream, 503, "the provider answered 503 Service Unavailable"},
	} {
		got := e.statusError(c.status, http.Header{}, []byte(c.body))
		if got.Kind != c.kind || got.HTTPStatus() != c.answer || got.Message != c.message {
			t.Errorf("%d %s: got %s, %d, %q", c.status, c.body, got.Kind, got.HTTPStatus(), got.Message)
		}
	}
}

func TestTheDelayIsReadInEveryForm(t *testing.T) {
	for _, c := range []struct {
		header http.Header
		body   string
	}{
		{http.Header{"Retry-After": {"7"}}, ""},
		{http.Header{"Retry-After-Ms": {"7000"}}, ""},
		{nil, `{"error":{"details":[{"x":1},{"retryDelay":"7s"}]}}`},
	} {
		if got := new(Endpoint).statusError(429, c.header, []byte(c.body)).RetryAfter; got != 7*time.Second {
			t.Errorf("%v: %v", c, got)
		}
	}
}
