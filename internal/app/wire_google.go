package app

import (
	"opencodex/internal/relay"
	"opencodex/internal/upstream"
)

func (w *wires) google(endpoint *upstream.Endpoint, at *relay.Attempt) (adapter, error) {
	return nil, nil
}
