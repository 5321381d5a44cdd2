package dashboard

import (
	"cmp"
	"strings"
)

// An Option changes a default of a dashboard.
type Option func(*settings)

type settings struct {
	token, adminToken string
	hosts             []string
	address           string
	history           bool
}

func settingsOf(options []Option) (s settings) {
	for _, apply := range options {
		apply(&s)
	}
	s.address = cmp.Or(s.address, "127.0.0.1:0")
	return s
}

// WithToken fixes the token, so that a bookmark outlives the process. Space around
// it is ignored. An empty token keeps the default, which is a random one.
func WithToken(token string) Option {
	return func(s *settings) { s.token = strings.TrimSpace(token) }
}

// WithAdminToken lets whoever presents this second token load, promote and roll back
// the node's policies. It must have at least 16 characters and differ from the token
// for reading. Without one, or with an empty one, the dashboard only reads.
func WithAdminToken(token string) Option {
	return func(s *settings) { s.adminToken = strings.TrimSpace(token) }
}

// WithHosts adds names or addresses by which browsers may reach the dashboard.
// The default is localhost and the loopback addresses. Only the host counts:
// "ops.example.com" and "https://OPS.example.com:8443/" mean the same.
func WithHosts(hosts ...string) Option {
	return func(s *settings) { s.hosts = append(s.hosts, hosts...) }
}

// WithAddress makes [Serve] or [ServeJob] listen at this host and port instead of a free
// loopback port. The dashboard does not encrypt, so think twice before leaving loopback.
func WithAddress(address string) Option {
	return func(s *settings) { s.address = strings.TrimSpace(address) }
}

// WithHistory takes a snapshot every two seconds while nobody looks, until
// [Handler.Close], so that the charts show what happened before a page was opened.
func WithHistory() Option {
	return func(s *settings) { s.history = true }
}
