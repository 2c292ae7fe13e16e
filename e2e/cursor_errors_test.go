package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"opencodex/e2e/internal/fakecursor"
	"opencodex/internal/fake"
)

func fails(code connect.Code, message, detail string) fakecursor.Script {
	return func(r *run) { r.Fail(code, message, detail) }
}

func TestCursorErrorsTellTheClientWhatToDo(t *testing.T) {
	type testCase struct {
		script fakecursor.Script
		input  string
		want   claims
	}
	const exhausted = connect.CodeResourceExhausted
	halfTheWindow := strings.Repeat("word ", 120_000)
	limited := claims{"http = 429", "error.type = rate_limit_error", "error.code = rate_limit_exceeded"}
	invalid := claims{"http = 400", "error.type = invalid_request_error"}
	unauthorized := claims{"error.type = authentication_error", "error.code = invalid_api_key"}
	table(t, map[string]testCase{
		"too many tools":        {fails(exhausted, "Error", "Too many tools"), "", claims{"error.type = invalid_request_error", "error.code = tool_catalog_too_large"}},
		"a size and a quota":    {fails(exhausted, "request too large for your quota", ""), "", limited},
		"bare, a large prompt":  {fails(exhausted, "Error", ""), halfTheWindow, claims{"http = 400", "error.code = context_length_exceeded"}},
		"bare, a small prompt":  {fails(exhausted, "Error", ""), "", limited},
		"quota, a large prompt": {fails(exhausted, "Error", "Monthly usage limit reached"), halfTheWindow, append(claims{"error.message ~ Monthly usage limit"}, limited...)},
		"rate limit words":      {fails(connect.CodeInternal, "rate limit exceeded", ""), "", limited},
		"unauthenticated":       {fails(connect.CodeUnauthenticated, "Error", ""), "", unauthorized},
		"permission_denied":     {fails(connect.CodePermissionDenied, "Error", ""), "", unauthorized},
		"failed_precondition":   {fails(connect.CodeFailedPrecondition, "Error", "Accept the data policy"), "", append(claims{"error.message ~ data policy"}, invalid...)},
		"unavailable":           {fails(connect.CodeUnavailable, "Error", ""), "", claims{"error.type = server_error", "error.code = server_is_overloaded"}},
		"invalid_argument":      {fails(connect.CodeInvalidArgument, "Error", ""), "", invalid},
		"unimplemented":         {fails(connect.CodeUnimplemented, "Error", ""), "", invalid},
		"not_found":             {fails(connect.CodeNotFound, "Error", ""), "", claims{"http = 400"}},
		"the rest": {fails(connect.CodeInternal, "Oops "+fakecursor.Token+" in /home/someone/x "+strings.Repeat("z", 2000), ""), "", claims{
			"error.type = server_error", "error.code = upstream_server_error", "error.message ~ Oops",
			"error.message !~ " + fakecursor.Token, "error.message !~ someone", "error.message !~ " + strings.Repeat("z", 500),
		}},
	}, func(t *testing.T, tc testCase) {
		c := startCursor(t, nil, tc.script)
		expect(t, c.ask(object{"model": nativeModel, "input": "Hello. " + tc.input}), tc.want...)
		c.runs(1)
	})
}

func TestCursorRefusesAWrongToken(t *testing.T) {
	t.Parallel()
	c := startCursor(t, object{"apiKey": "another-made-up-token"}, says("Let in."))
	expect(t, c.ask(nil), "http = 401", "error.code = invalid_api_key")
	c.setProvider("cursor", cursorProvider(c.upstream, nil))
	expect(t, c.ask(nil), "said = Let in.")
}

func TestCursorStartsANewConversationWhenTheOldOneIsSpoilt(t *testing.T) {
	type scripts = []fakecursor.Script
	type testCase struct {
		request       object
		scripts       scripts
		replies       claims // one for each request
		conversations string
	}
	refuse, fine := fails(connect.CodeInvalidArgument, "Error", ""), says("Fine.")
	overflow := fails(connect.CodeResourceExhausted, "Error", "")
	echo := says("[Tool ", "Result]\n[tool_result]\ncall_id: call_1\nname: get_weather\noutput:\nrain")
	afterCall := object{"input": append([]object{message("user", "Weather?")}, weatherRound(1, "sunny")...)}
	after := func(first, then fakecursor.Script) fakecursor.Script {
		return func(r *run) {
			first(r)
			then(r)
		}
	}
	table(t, map[string]testCase{
		"invalid_argument":        {nil, scripts{refuse, fine}, claims{"said = Fine."}, "ab"},
		"invalid_argument twice":  {nil, scripts{refuse, refuse}, claims{"http = 400"}, "ab"},
		"not after a tool result": {afterCall, scripts{refuse}, claims{"http = 400"}, "a"},
		"not after output":        {nil, scripts{after(func(r *run) { r.Say(strings.Repeat("Well. ", 20)) }, refuse)}, claims{"http = 400"}, "a"},
		"not after an exec":       {nil, scripts{after(func(r *run) { r.Exec("shellArgs", object{"command": "true"}) }, refuse)}, claims{"http = 400"}, "a"},
		"an echoed result":        {afterCall, scripts{echo, fine}, claims{"said = Fine."}, "ab"},
		"an answer like an echo":  {afterCall, scripts{says("[Tool", "s] are fine.")}, claims{"said = [Tools] are fine."}, "a"},
		"an incomplete call": {nil, scripts{func(r *run) {
			r.CallUpdate("partialToolCall", fake.Call{ID: "call_1", Name: weatherWire}, object{"argsTextDelta": `{"city":"Be`})
		}, fine}, claims{"error.type = server_error", "said = Fine."}, "ab"},
		"a repeated overflow": {object{"model": "cursor/gemini-3.5-flash", "input": strings.Repeat("word ", 120_000)},
			scripts{overflow, overflow, fine}, claims{"error.code = context_length_exceeded", "said = Fine."}, "aab"},
	}, func(t *testing.T, tc testCase) {
		c := startCursor(t, execMode("on"), tc.scripts...)
		for _, claim := range tc.replies {
			expect(t, c.ask(merged(object{"tools": []object{weatherTool()}}, tc.request), "thread-id", "one"), claim)
		}
		wantConversations(t, c.runs(len(tc.conversations)), tc.conversations)
	})
}

func TestCursorStreamsThatGoWrongEndClearly(t *testing.T) {
	type testCase struct {
		respond http.HandlerFunc
		want    claims
	}
	const compressed, endOfStream, limit = 1, 2, 16 << 20
	update := func(kind string, fields object) []byte {
		return fakecursor.Encode(object{"interactionUpdate": object{kind: fields}})
	}
	frame := func(payload []byte) []byte { return fakecursor.Envelope(0, payload) }
	zipped := func(payload []byte) []byte {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, err := w.Write(payload)
		check(t, err)
		check(t, w.Close())
		return fakecursor.Envelope(compressed, out.Bytes())
	}
	sends := func(parts ...[]byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			for _, part := range parts {
				_, _ = w.Write(part) // the proxy may have left
				_ = http.NewResponseController(w).Flush()
			}
		}
	}
	then := func(first http.HandlerFunc, last func(http.ResponseWriter, *http.Request)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			first(w, r)
			last(w, r)
		}
	}
	status := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
		}
	}
	hi := update("textDelta", object{"text": "Hi."})
	text, ended, end := frame(hi), frame(update("turnEnded", object{})), fakecursor.Envelope(endOfStream, []byte("{}"))
	fine, broken := claims{"status = completed", "said = Hi."}, claims{"http = 502", "error.type = server_error"}
	table(t, map[string]testCase{
		"whole":                   {sends(text, ended, end), fine},
		"a byte at a time":        {sends(slices.Collect(slices.Chunk(slices.Concat(text, ended, end), 1))...), fine},
		"no turnEnded":            {sends(text, end), fine},
		"compressed":              {sends(zipped(hi), ended, end), fine},
		"an unknown message":      {sends(frame([]byte{0xfa, 0x01, 0}), frame(nil), text, ended, end), fine},
		"an unknown update":       {sends(frame([]byte{0x0a, 3, 0xfa, 0x01, 0}), text, ended, end), fine},
		"no frame":                {sends(), broken},
		"no content":              {sends(end), claims{"error.message"}},
		"cut in a header":         {sends(text, text[:3]), broken},
		"cut in a payload":        {sends(text, text[:7]), broken},
		"not protobuf":            {sends(frame([]byte{0xff, 0xff}), end), broken},
		"not gzip":                {sends(fakecursor.Envelope(compressed, hi), ended, end), broken},
		"oversized once opened":   {sends(zipped(update("textDelta", object{"text": strings.Repeat("z", limit)})), ended, end), broken},
		"an end that is not JSON": {sends(text, fakecursor.Envelope(endOfStream, []byte("{"))), broken},
		"oversized":               {then(sends([]byte{0, 1, 0, 0, 1}), func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), broken},
		"reset":                   {then(sends(text), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), broken},
		"a failing trailer": {then(sends(text), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "13")
		}), broken},
		"401":           {status(401, `{"code":"unauthenticated","message":"Log in again"}`), claims{"error.code = invalid_api_key", "error.message ~ Log in again"}},
		"429":           {status(429, `{"code":"resource_exhausted","message":"Slow down"}`), claims{"http = 429", "error.message ~ Slow down"}},
		"a page of 502": {status(502, "<html>Bad gateway</html>"), claims{"error.type = server_error", "error.message ~ 502"}},
	}, func(t *testing.T, tc testCase) {
		c := startCursor(t, nil)
		c.upstream.Raw(tc.respond).Script(says("Still up."))
		expect(t, c.ask(nil), tc.want...)
		expect(t, c.ask(nil), "said = Still up.")
	})
}
