package app

import (
	"net"
	"net/http"
	"os"
	"time"

	"opencodex/internal/jsonx"
)

// Health is the answer of /healthz and /readyz.
type Health struct {
	Status  string  `json:"status"`
	Service string  `json:"service"`
	Version string  `json:"version"`
	Uptime  float64 `json:"uptime"` // seconds
	PID     int     `json:"pid"`
	Port    int     `json:"port"`
}

// Port is the port that the proxy listens on.
func (a *App) Port() int {
	address, _ := a.listener.Addr().(*net.TCPAddr)
	return address.Port
}

// health needs no check of its own: a proxy that answers can serve, since it stops listening before it drains.
func (a *App) health(status string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		jsonx.Write(w, http.StatusOK, Health{status, "opencodex", a.opts.Version, time.Since(a.started).Seconds(), os.Getpid(), a.Port()})
	}
}
