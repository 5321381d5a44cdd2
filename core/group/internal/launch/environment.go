package launch

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// An environment reads variables as people type them. A blank one counts as
// unset. Of several names, the first that is set counts.
type environment func(string) (string, bool)

func (env environment) first(names []string) (name, text string) {
	for _, name := range names {
		value, _ := env(name)
		if text := strings.TrimSpace(value); text != "" {
			return name, text
		}
	}
	return names[0], ""
}

func (env environment) text(names ...string) string {
	_, text := env.first(names)
	return text
}

func (env environment) has(names ...string) bool { return env.text(names...) != "" }

func (env environment) number(least, most int, names ...string) (int, error) {
	name, text := env.first(names)
	if text == "" {
		return 0, fmt.Errorf("%s is not set", name)
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is %.64q, not a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}

// canonical is for IDs: it gives the same text however a number is written.
func (env environment) canonical(names ...string) string {
	text := env.text(names...)
	if n, err := strconv.Atoi(text); err == nil {
		return strconv.Itoa(n)
	}
	return text
}

// port is zero if the variable is unset.
func (env environment) port(name string) (int, error) {
	if !env.has(name) {
		return 0, nil
	}
	return env.number(1, 65535, name)
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,253}$`)

// host is empty if the variable is unset. An IPv6 address may be in brackets.
func (env environment) host(name string) (string, error) {
	text := env.text(name)
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return addr.String(), nil
	}
	if text != "" && !hostName.MatchString(text) {
		return "", fmt.Errorf("%s is %.64q, not one host name or IP address without a port", name, text)
	}
	return strings.ToLower(text), nil
}
