package proxy

import "github.com/gorilla/mux"

func (s *server) routeChat(router *mux.Router) {}
