// Package access decides which requests the dashboard answers.
//
// It trusts nothing in a request. The token travels in the URL or a header and
// never in a cookie, because browsers send a cookie to every port of a host.
package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// contentPolicy allows the dashboard's own files and feed, and nothing inline.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// A Guard holds one dashboard's token and hosts. It never changes.
type Guard struct {
	token string
	hosts map[string]bool
}

// NewGuard returns a guard that accepts hosts as well as loopback.
// If token is blank, it makes a random one.
func NewGuard(token string, hosts []string) *Guard {
	g := &Guard{
		token: cmp.Or(strings.TrimSpace(token), rand.Text()),
		hosts: map[string]bool{"localhost": true},
	}
	for _, host := range hosts {
		if name := hostName(host); name != "" {
			g.hosts[name] = true
		}
	}
	return g
}

// Token returns the secret that RequireToken asks for.
func (g *Guard) Token() string { return g.token }

// RequireOwnSite refuses requests that name a foreign host, as after DNS
// rebinding, or that another site's page made. It also confines what a browser
// may do with the answers.
func (g *Guard) RequireOwnSite(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "no-referrer") // The page's URL holds the token.
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")

		switch origin := r.Header.Get("Origin"); {
		case !g.knowsHost(r.Host):
			http.Error(w, fmt.Sprintf("Host %q is not allowed. Use localhost, or allow it with dashboard.WithHosts.", r.Host), http.StatusForbidden)
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host):
			http.Error(w, fmt.Sprintf("Origin %q does not match Host %q. A proxy must pass Host on unchanged.", origin, r.Host), http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// RequireToken refuses requests that lack the token.
func (g *Guard) RequireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !Same(presentedToken(r), g.token) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="wasmlane"`)
			http.Error(w, "The token is missing or wrong. Open the whole URL that the program printed, with its ?token= part.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Same compares two secrets. Digests have one length, so the time taken reveals neither's.
func Same(a, b string) bool {
	digestA, digestB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(digestA[:], digestB[:]) == 1
}

// presentedToken prefers the query, since Authorization may be meant for a proxy in front.
func presentedToken(r *http.Request) string {
	token := r.URL.Query().Get("token")
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); token == "" && strings.EqualFold(scheme, "Bearer") {
		token = bearer
	}
	return strings.TrimSpace(token)
}

// knowsHost ignores the port, which a tunnel changes.
func (g *Guard) knowsHost(host string) bool {
	name := hostName(host)
	address, err := netip.ParseAddr(name)
	return g.hosts[name] || err == nil && address.IsLoopback()
}

// hostName reduces a host, a host with a port, or a URL to one spelling of the
// host. It returns "" if there is none.
func hostName(s string) string {
	s = strings.ToLower(strings.TrimSpace(s))
	if _, err := netip.ParseAddr(s); err != nil {
		if !strings.Contains(s, "://") {
			s = "//" + s
		}
		u, err := url.Parse(s)
		if err != nil {
			return ""
		}
		s = strings.TrimSuffix(u.Hostname(), ".")
	}
	if address, err := netip.ParseAddr(s); err == nil {
		return address.String()
	}
	return s
}
