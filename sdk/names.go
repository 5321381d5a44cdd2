package sdk

import (
	"errors"
	"strconv"
	"strings"
)

// names holds an enumeration's words by value. A value without one, as a later
// release may send, is written as its number.
type names []string

var (
	opNames       = names{OpAny: "any", OpMessage: "message", OpTag: "tag", OpPut: "put", OpGet: "get", OpCall: "call"}
	protocolNames = names{Eager: "eager", Rendezvous: "rendezvous"}
	targetNames   = names{TargetDial: "dial", TargetLane: "lane", TargetCall: "call"}
	classNames    = names{Temporary: "temporary", Refused: "refused", Permanent: "permanent", OutcomeUnknown: "outcome-unknown"}
	actionNames   = names{Retry: "retry", OtherLane: "other-lane", GiveUp: "give-up"}
)

func (n names) has(v uint8) bool { return int(v) < len(n) && n[v] != "" }

func (n names) format(v uint8) string {
	if n.has(v) {
		return n[v]
	}
	return strconv.Itoa(int(v))
}

func (n names) parse(text []byte, v *uint8) error {
	word := strings.TrimSpace(string(text))
	for i, name := range n {
		if name != "" && strings.EqualFold(name, word) {
			*v = uint8(i)
			return nil
		}
	}
	number, err := strconv.ParseUint(word, 10, 8)
	if err != nil {
		return errors.New(quote(word) + " is not one of: " + strings.TrimSpace(strings.Join(n, " ")))
	}
	*v = uint8(number)
	return nil
}

func (o Op) String() string { return opNames.format(uint8(o)) }

// MarshalText returns o's name.
func (o Op) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText accepts a name in any letter case, or a number.
func (o *Op) UnmarshalText(text []byte) error { return opNames.parse(text, (*uint8)(o)) }

func (p Protocol) String() string { return protocolNames.format(uint8(p)) }

// MarshalText returns p's name.
func (p Protocol) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText accepts a name in any letter case, or a number.
func (p *Protocol) UnmarshalText(text []byte) error { return protocolNames.parse(text, (*uint8)(p)) }

func (t RetryTarget) String() string { return targetNames.format(uint8(t)) }

// MarshalText returns t's name.
func (t RetryTarget) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText accepts a name in any letter case, or a number.
func (t *RetryTarget) UnmarshalText(text []byte) error { return targetNames.parse(text, (*uint8)(t)) }

func (c ErrorClass) String() string { return classNames.format(uint8(c)) }

// MarshalText returns c's name.
func (c ErrorClass) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText accepts a name in any letter case, or a number.
func (c *ErrorClass) UnmarshalText(text []byte) error { return classNames.parse(text, (*uint8)(c)) }

func (a RetryAction) String() string { return actionNames.format(uint8(a)) }

// MarshalText returns a's name.
func (a RetryAction) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText accepts a name in any letter case, or a number.
func (a *RetryAction) UnmarshalText(text []byte) error { return actionNames.parse(text, (*uint8)(a)) }
