package proxy

import (
	"net/http"

	"opencodex/internal/catalog"
	"opencodex/internal/jsonx"
)

// models serves the list in the form that the caller reads.
func (s *server) models(w http.ResponseWriter, r *http.Request) {
	models := s.Catalog.Visible(r.Context(), s.Config())
	if query := r.URL.Query(); query.Has("client_version") {
		jsonx.WriteRaw(w, http.StatusOK, catalog.Codex(models, query.Get("client_version")))
		return
	}
	if r.Header.Get("Anthropic-Version") != "" {
		jsonx.WriteRaw(w, http.StatusOK, catalog.Claude(models))
		return
	}
	jsonx.WriteRaw(w, http.StatusOK, catalog.OpenAI(models))
}
