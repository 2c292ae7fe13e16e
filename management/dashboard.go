package management

import (
	"embed"
	"net/http"
)

//go:embed dashboard/*.html dashboard/*.css dashboard/*.js dashboard/*.svg
var dashboardFiles embed.FS

// contentPolicy allows this origin's own files and no inline code. Trusted Types make the browser refuse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Dashboard serves the page at / and its files under /dashboard/. They are the same for everyone and hold no secret.
func Dashboard() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-cache")
		name := r.URL.Path
		if name == "/" {
			name = "dashboard/index.html"
		}
		http.ServeFileFS(w, r, dashboardFiles, name)
	})
}
