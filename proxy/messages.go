package proxy

import "github.com/gorilla/mux"

func (s *server) routeMessages(router *mux.Router) {}
