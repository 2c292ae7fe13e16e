package localexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"

	"opencodex/internal/destination"
)

const (
	maxPage      = 1 << 20
	maxRedirects = 10
)

// checkURL judges a URL as it is written. Its error quotes none of it.
func checkURL(raw string, allowPrivate bool) error {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("the URL must start with http:// or https://")
	}
	if err := destination.CheckHost(u.Hostname(), allowPrivate); err != nil {
		return fmt.Errorf("the URL %w", err)
	}
	return nil
}

// checkDial judges the address that is about to be dialled, whatever name led to it.
func checkDial(address string, allowPrivate bool) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return destination.CheckAnswer(target.Addr(), allowPrivate)
}

// fetchClient uses no outbound proxy, which would dial addresses that we never see.
func fetchClient(allowPrivate bool) *http.Client {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkDial(address, allowPrivate) }}
	return &http.Client{
		Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxPage},
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			if len(before) > maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			return checkURL(next.URL.String(), allowPrivate)
		},
	}
}

func fetch(ctx context.Context, address string, allowPrivate bool) Result {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return failure(ctx, err)
	}
	resp, err := fetchClient(allowPrivate).Do(req)
	if err != nil {
		return failure(ctx, err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPage+1))
	if err != nil {
		return failure(ctx, err)
	}
	if len(body) > maxPage {
		body = fmt.Appendf(wholeRunes(body[:maxPage]), "\n[truncated after %d MiB]", maxPage>>20)
	}
	return Result{Page: Page{Status: resp.StatusCode, ContentType: resp.Header.Get("Content-Type"), Text: asText(body)}}
}
