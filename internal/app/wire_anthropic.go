package app

import (
	"opencodex/internal/relay"
	"opencodex/internal/upstream"
)

func (w *wires) anthropic(endpoint *upstream.Endpoint, at *relay.Attempt) adapter { return nil }
