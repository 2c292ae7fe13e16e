package app_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"opencodex/internal/app"
	"opencodex/internal/fake"
)

// notLoopback is on this machine only, but by its name counts as any other address.
const notLoopback = `"hostname":"127.0.0.2"`

func TestAnOpenBindNeedsAKeyToStart(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "config.json"), []byte(`{`+notLoopback+`,"apiKeys":[{"key":"${UNSET}"},{"key":"k","allowedModel":["m"]}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	getenv := func(name string) string { return map[string]string{"OPENCODEX_HOME": home}[name] }
	if _, err := app.Listen(t.Context(), app.Options{Getenv: getenv, Port: new(0), Log: zerolog.Nop()}); err == nil || !strings.Contains(err.Error(), "OPENCODEX_API_AUTH_TOKEN") {
		t.Errorf("got %v", err)
	}
}

func TestAKeyOpensOnlyWhatItLists(t *testing.T) {
	up, other := fake.Chat(t), fake.Chat(t)
	p := start(t, `{`+notLoopback+`,"apiKeys":[{"key":"${SET_KEY}"},{"key":"only-p","allowedProviders":["p"]},{"key":"only-m","allowedModels":["p/m"]},{"key":"none","allowedModels":[]}],
		"providers":{"p":`+chatProvider(up.URL)+`,"other":`+chatProvider(other.URL)+`},
		"combos":{"x":{"targets":[{"provider":"other","model":"m"},{"provider":"p","model":"m"}]}}}`)
	for _, c := range []struct {
		model   string
		headers []string
		status  int
	}{
		{"p/m", nil, 401},
		{"p/m", []string{"Authorization", "Bearer wrong"}, 401},
		{"p/m", []string{"Authorization", "Bearer " + adminToken}, 401},
		{"p/m", []string{"Authorization", "Bearer ${SET_KEY}"}, 401},
		{"p/m", []string{"X-Api-Key", "only-p"}, 401},
		{"p/m", []string{"X-Opencodex-Api-Key", "wrong", "Authorization", "Bearer only-p"}, 401},
		{"p/m", []string{"Authorization", "Bearer sk-from-env"}, 200},
		{"combo/x", []string{"X-Opencodex-Api-Key", "only-p"}, 200},
		{"other/m", []string{"Authorization", "Bearer only-p"}, 403},
		{"p/m", []string{"Authorization", "Bearer only-m"}, 200},
		{"other/p/m", []string{"Authorization", "Bearer only-m"}, 403},
		{"p/n", []string{"Authorization", "Bearer only-m"}, 403},
		{"p/m", []string{"Authorization", "Bearer none"}, 403},
	} {
		if c.status == http.StatusOK {
			up.Script(okReply) // any other turn that got through would find no reply, and fail the test
		}
		if got := p.post("/v1/responses", `{"model":"`+c.model+`","input":"hi"}`, c.headers...); got.status != c.status {
			t.Errorf("%+v: %v", c, got)
		}
	}
	expect(t, p.read(p.open(http.MethodGet, "/v1/models", "", "X-Api-Key", "only-p")).body, "data.#.id", `["p/coder","combo/x"]`)
}

func TestAPoolsWorkingKeyIsSavedAndFailoverIsOneCleanResponse(t *testing.T) {
	down, up := fake.Chat(t, fake.Reply{Status: 503}), fake.Chat(t, okReply).RequireKey("sk-from-env")
	p := start(t, `{"providers":{"down":`+chatProvider(down.URL)+`,"p":`+chatProvider(up.URL, `"apiKey":"stale","apiKeyPool":[{"id":"b","key":"${SET_KEY}"}]`)+`},
		"combos":{"x":{"targets":[{"provider":"down","model":"first"},{"provider":"p","model":"second"}]}}}`)
	expect(t, p.post("/v1/responses", `{"model":"combo/x","stream":true,"input":"hi"}`).json(),
		`#(type=="response.created")#.sequence_number`, "[0]", doneItems+".content.0.text", `["ok"]`)
	saved, err := os.ReadFile(p.Store.Path())
	if err != nil || lastRequest(up).Model != "second" {
		t.Fatal(err, lastRequest(up).Model)
	}
	expect(t, string(saved), "providers.p.[apiKey,apiKeyPool.#.key]", `["${SET_KEY}",["${SET_KEY}","stale"]]`)
}

func TestAnOutboundProxyCarriesTheTurn(t *testing.T) {
	up := fake.Chat(t, okReply)
	target, _ := url.Parse(up.URL)
	var asked atomic.Value
	transport := &http.Transport{DisableKeepAlives: true}
	forward := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		asked.Store(r.In.URL.Host)
		r.Out.URL.Host = target.Host
	}})
	t.Cleanup(forward.Close)
	providers := `"providers":{"p":{"adapter":"openai-chat","baseUrl":"http://llm.invalid` + target.Path + `"}}`
	if got := start(t, `{"proxy":"`+forward.URL+`",`+providers+`}`).post("/v1/responses", hello); got.status != http.StatusOK || asked.Load() != "llm.invalid" {
		t.Errorf("%v by way of %v", got, asked.Load())
	}
	got := start(t, `{"proxy":"ftp://user:secret@x","providers":{"p":`+chatProvider(up.URL)+`}}`).post("/v1/responses", hello)
	if got.status != http.StatusBadRequest || strings.Contains(got.body, "secret") || len(up.Requests()) != 1 {
		t.Errorf("with a proxy that cannot be used: %v", got)
	}
}
