package proxy

import (
	"net/http"

	"github.com/gorilla/mux"

	"opencodex/internal/dialect/responses"
	"opencodex/internal/turn"
)

var responsesDialect = dialect[*responses.Request]{turn.Responses, responses.Decode, responses.ErrorBody}

func (s *server) routeResponses(router *mux.Router) {
	router.HandleFunc("/v1/responses", s.responses).Methods(http.MethodPost)
	router.HandleFunc("/v1/responses", s.upgrade).Methods(http.MethodGet).HeadersRegexp("Upgrade", "(?i)websocket")
	router.HandleFunc("/v1/responses/compact", s.compact).Methods(http.MethodPost)
}

func (s *server) responses(w http.ResponseWriter, r *http.Request) {
	req, ok := responsesDialect.read(s, w, r)
	if !ok {
		return
	}
	req.Annotate(r.Header.Get)
	req.Caller = callerOf(r)
	enc, events := responses.NewEncoder(req), s.Relay.Stream(r.Context(), &req.Request)
	if req.Stream {
		responsesDialect.stream(w, events, enc)
		return
	}
	responsesDialect.whole(w, events, enc.Whole)
}

// compact serves the first form of remote compaction, whose answer is the new history.
func (s *server) compact(w http.ResponseWriter, r *http.Request) {
	if req, ok := responsesDialect.read(s, w, r); ok {
		req.Compact, req.Caller = true, callerOf(r)
		responsesDialect.whole(w, s.Relay.Stream(r.Context(), &req.Request), responses.NewEncoder(req).Compacted)
	}
}

// upgrade answers 426, the one status at which Codex turns to HTTP at once.
func (s *server) upgrade(w http.ResponseWriter, _ *http.Request) {
	refuse(w, http.StatusUpgradeRequired, "invalid_request_error", "upgrade_required", "WebSocket is not served; use POST /v1/responses")
}
