package management

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheDashboardIsServedUnderAStrictPolicy(t *testing.T) {
	for path, kind := range map[string]string{
		"/": "text/html", "/dashboard/app.js": "javascript", "/dashboard/style.css": "text/css", "/dashboard/icon.svg": "image/svg+xml",
	} {
		w := httptest.NewRecorder()
		Dashboard().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "GET", path, nil))
		if w.Code != 200 || !strings.Contains(w.Header().Get("Content-Type"), kind) || w.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: %d %v", path, w.Code, w.Header())
		}
		policy := w.Header().Get("Content-Security-Policy")
		for _, want := range []string{"default-src 'none'", "base-uri 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(policy, want) {
				t.Errorf("%s: the policy %q lacks %s", path, policy, want)
			}
		}
		for directive := range strings.SplitSeq(policy, "; ") {
			if name, sources, _ := strings.Cut(directive, " "); strings.HasSuffix(name, "-src") && sources != "'self'" && sources != "'none'" {
				t.Errorf("%s: the policy allows %s", path, directive)
			}
		}
	}
}
