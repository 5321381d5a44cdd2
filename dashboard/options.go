package dashboard

// An Option changes a default of [New] or [Serve].
type Option func(*settings)

type settings struct {
	token string
	hosts []string
}

// WithToken fixes the token, so that a bookmark outlives the process. Space around
// it is ignored. An empty token keeps the default, which is a random one.
func WithToken(token string) Option {
	return func(s *settings) { s.token = token }
}

// WithHosts adds names or addresses by which browsers may reach the dashboard.
// The default is localhost and the loopback addresses. Only the host counts:
// "ops.example.com" and "https://OPS.example.com:8443/" mean the same.
func WithHosts(hosts ...string) Option {
	return func(s *settings) { s.hosts = append(s.hosts, hosts...) }
}
