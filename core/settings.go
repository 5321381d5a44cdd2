package core

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wasmlane/wasmlane/core/internal/parse"
)

const variablePrefix = "WASMLANE_"

// A setting joins a field of Config to its variable and to its line in a snapshot.
type setting struct {
	// field is the name in Config, and variable that in the environment, less its prefix.
	field, variable string
	// read takes the variable's text. A field that the program has set keeps its value.
	read func(text string) error
	// show returns the field as one would type it, and whether it is other than zero.
	// Without it, the setting is in no snapshot.
	show func() (text string, set bool)
}

// settings lists them all, in the order in which they are shown.
func (c *Config) settings() []setting {
	l := &c.Limits
	return append([]setting{
		scalar("Name", "NAME", &c.Name, asText, plainly),
		{"Labels", "LABELS", c.fillLabels, c.showLabels},
		elsewhere("KEY"),                                                                      // see clusterKey and describeSecrets
		elsewhere("ADMIN_TOKEN"),                                                              // the wasmlane command
		elsewhere("JOIN_TIMEOUT"), elsewhere("COLLECTIVE_TIMEOUT"), elsewhere("GROUP_LISTEN"), // package group
		elsewhere("JOB_ID"), elsewhere("MASTER_PORT"), // likewise
		scalar("Encryption", "ENCRYPTION", (*string)(&c.Encryption), asChoice(encryptions), plainly),
		{"Lanes", "LANES", c.fillLanes, c.showLanes},
		scalar("SocketDir", "SOCKET_DIR", &c.SocketDir, asText, plainly),
		scalar("Spinners", "SPINNERS", &c.Spinners, asSpinners, plainly),
		scalar("LaneTimeout", "LANE_TIMEOUT", &c.LaneTimeout, parse.Duration, plainly),
		scalar("SessionTimeout", "SESSION_TIMEOUT", &c.SessionTimeout, parse.Duration, plainly),
		scalar("CloseTimeout", "CLOSE_TIMEOUT", &c.CloseTimeout, parse.Duration, plainly),
		scalar("PolicyInterval", "POLICY_INTERVAL", &c.PolicyInterval, parse.Duration, plainly),
		scalar("Limits.Endpoints", "MAX_ENDPOINTS", &l.Endpoints, asCount, plainly),
		scalar("Limits.Handshakes", "MAX_HANDSHAKES", &l.Handshakes, asCount, plainly),
		scalar("Limits.Streams", "MAX_STREAMS", &l.Streams, asCount, plainly),
		scalar("Limits.MaxMessage", "MAX_MESSAGE", &l.MaxMessage, asSize, showSize),
		scalar("Limits.Buffers", "MAX_BUFFERS", &l.Buffers, asSize, showSize),
		scalar("Limits.Backlog", "MAX_BACKLOG", &l.Backlog, asSize, showSize),
		scalar("Limits.Replay", "MAX_REPLAY", &l.Replay, asSize, showSize),
		scalar("Limits.Replies", "MAX_REPLIES", &l.Replies, asSize, showSize),
		scalar("Limits.Loans", "MAX_LOANS", &l.Loans, asSize, showSize),
		scalar("Limits.SharedMemory", "MAX_SHM", &l.SharedMemory, asSize, showSize),
	}, c.Verbs.settings()...)
}

// scalar is a setting whose field holds one value, and is zero if unset.
func scalar[T comparable](name, variable string, field *T, parse func(string) (T, error), format func(T) string) setting {
	var unset T
	return setting{
		field: name, variable: variable,
		read: func(text string) error {
			value, err := parse(text)
			if *field == unset {
				*field = value
			}
			return err
		},
		show: func() (string, bool) { return format(*field), *field != unset },
	}
}

// elsewhere is a variable that other code reads. It is listed so that it is not taken for a slip.
func elsewhere(variable string) setting {
	return setting{variable: variable, read: func(string) error { return nil }}
}

// variables maps each environment variable, less its prefix, to what reads it.
func (c *Config) variables() map[string]func(text string) error {
	readers := map[string]func(string) error{}
	for _, s := range c.settings() {
		readers[s.variable] = s.read
	}
	return readers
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
