package upstream

import "net/http"

// NewH2CTransport returns a transport for http:// servers that are known to speak cleartext HTTP/2.
func NewH2CTransport() *http.Transport {
	t := NewTransport()
	t.Proxy = nil // a forward proxy expects HTTP/1.1
	t.Protocols = new(http.Protocols)
	t.Protocols.SetUnencryptedHTTP2(true)
	return t
}
