package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/docker/go-units"
)

const variablePrefix = "WASMLANE_"

// variables maps each environment variable, less its prefix, to what sets its
// field. A field that the program has set keeps its value.
func (c *Config) variables() map[string]func(text string) error {
	l := &c.Limits
	return map[string]func(string) error{
		"KEY":             func(string) error { return nil }, // see clusterKey
		"ADMIN_TOKEN":     func(string) error { return nil }, // only the wasmlane command reads it
		"NAME":            fill(&c.Name, asText),
		"SOCKET_DIR":      fill(&c.SocketDir, asText),
		"ENCRYPTION":      fill((*string)(&c.Encryption), asChoice(encryptions)),
		"LANES":           c.fillLanes,
		"LABELS":          c.fillLabels,
		"SPINNERS":        fill(&c.Spinners, asSpinners),
		"LANE_TIMEOUT":    fill(&c.LaneTimeout, asDuration),
		"SESSION_TIMEOUT": fill(&c.SessionTimeout, asDuration),
		"CLOSE_TIMEOUT":   fill(&c.CloseTimeout, asDuration),
		"POLICY_INTERVAL": fill(&c.PolicyInterval, asDuration),
		"MAX_ENDPOINTS":   fill(&l.Endpoints, asCount),
		"MAX_HANDSHAKES":  fill(&l.Handshakes, asCount),
		"MAX_STREAMS":     fill(&l.Streams, asCount),
		"MAX_MESSAGE":     fill(&l.MaxMessage, asSize),
		"MAX_BUFFERS":     fill(&l.Buffers, asSize),
		"MAX_BACKLOG":     fill(&l.Backlog, asSize),
		"MAX_REPLAY":      fill(&l.Replay, asSize),
		"MAX_REPLIES":     fill(&l.Replies, asSize),
		"MAX_LOANS":       fill(&l.Loans, asSize),
		"MAX_SHM":         fill(&l.SharedMemory, asSize),
	}
}

// typoDistance is how far a name may be from a setting's and still be taken for a slip.
const typoDistance = 2

// readEnvironment fills c from WASMLANE_* variables. A name that is nearly a
// setting's is an error. Others are only returned: Kubernetes, for one, makes
// variables from the name of each service.
func (c *Config) readEnvironment(environment []string) (strangers []error, err error) {
	variables := c.variables()
	var problems []error
	for _, assignment := range environment {
		name, text, _ := strings.Cut(assignment, "=")
		short, ours := strings.CutPrefix(strings.ToUpper(name), variablePrefix)
		if text = strings.TrimSpace(text); !ours || text == "" {
			continue
		}
		if set := variables[short]; set != nil && name == variablePrefix+short {
			if err := set(text); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", name, err))
			}
			continue
		}
		guess, distance := nearest(short, slices.Sorted(maps.Keys(variables)))
		problem := fmt.Errorf("%q is not a setting; the nearest is %s%s", name, variablePrefix, guess)
		if distance <= typoDistance {
			problems = append(problems, problem)
		} else {
			strangers = append(strangers, problem)
		}
	}
	return strangers, errors.Join(problems...)
}

func nearest(word string, candidates []string) (best string, distance int) {
	word = word[:min(len(word), 64)]
	for i, candidate := range candidates {
		if d := levenshtein.ComputeDistance(word, candidate); i == 0 || d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance
}

func fill[T comparable](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		var unset T
		value, err := parse(text)
		if *field == unset {
			*field = value
		}
		return err
	}
}

func asText(text string) (string, error) { return text, nil }

func asChoice(valid []string) func(string) (string, error) {
	return func(text string) (string, error) {
		word := strings.ToLower(strings.TrimSpace(text))
		if slices.Contains(valid, word) {
			return word, nil
		}
		guess, _ := nearest(word, valid)
		return "", fmt.Errorf("%q is not one of %s; the nearest is %s", text, strings.Join(valid, ", "), guess)
	}
}

func asDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a time above zero with a unit, such as 500ms or 30s", text)
	}
	return d, nil
}

func asCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("%q is not a whole number above zero", text)
	}
	return n, nil
}

func asSpinners(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return cmp.Or(n, -1), nil // Whoever types 0 means none, not the default.
}

func asSize(text string) (int, error) {
	// Kubernetes writes 64Mi.
	n, err := units.RAMInBytes(strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(text), "")), "i"))
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("%q is not a size above zero, such as 4096, 64k or 1GiB", text)
	}
	return int(n), nil
}

func (c *Config) fillLanes(text string) error {
	kinds, err := parseLanes(strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }))
	if err == nil && len(kinds) == 0 {
		err = fmt.Errorf("%q names no lane", text)
	}
	if len(c.Lanes) == 0 {
		c.Lanes = kinds
	}
	return err
}

func parseLanes(words []string) ([]string, error) {
	var kinds []string
	for _, word := range words {
		kind, err := asChoice(laneKinds)(word)
		if err != nil {
			return nil, err
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func (c *Config) fillLabels(text string) error {
	labels := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); ok && name != "" {
			labels[name] = strings.TrimSpace(value)
		} else if ok || name != "" {
			return fmt.Errorf("%q is not of the form name=value", pair)
		}
	}
	maps.Copy(labels, c.Labels)
	c.Labels = labels
	return nil
}
