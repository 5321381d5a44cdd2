// Package caller is the asking side of the ABI, shared by the wasm host and the
// native test harness so that both judge a policy alike. It trusts no answer:
// what it returns without an error has passed its checks.
//
// It is for hosts. Policy authors need not import it.
package caller

import (
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
)

// MaxName is the longest name of a policy, in bytes.
const MaxName = 64

// A Guest answers one encoded input, which it must not keep. The answer is valid until the next call.
type Guest func(hook abi.Hook, input []byte) (answer []byte, err error)

// Describe asks for the guest's name and hooks.
func (g Guest) Describe() (abi.Manifest, error) {
	var m abi.Manifest
	noFields := func(c *abi.Codec) { c.End(c.Begin()) }
	if err := g.ask(abi.Describe, noFields, m.Code); err != nil {
		return m, err
	}
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if len(m.Name) > MaxName || !utf8.ValidString(m.Name) || strings.ContainsFunc(m.Name, unprintable) {
		return m, fmt.Errorf("its name %.64q is not printable text of at most %d bytes", m.Name, MaxName)
	}
	return m, nil
}

// Select asks for a plan.
func (g Guest) Select(in sdk.SelectInput) (sdk.Plan, error) {
	var plan sdk.Plan
	if err := g.ask(abi.Select, in.Code, plan.Code); err != nil {
		return plan, err
	}
	return plan, badAnswer(plan.Check(in.Lanes))
}

// Retry asks what to do about a failure.
func (g Guest) Retry(in sdk.RetryInput) (sdk.RetryDecision, error) {
	var decision sdk.RetryDecision
	if err := g.ask(abi.Retry, in.Code, decision.Code); err != nil {
		return decision, err
	}
	return decision, badAnswer(decision.Check())
}

// Reconfigure asks whether to change a plan. An unchanged answer holds in.Plan.
func (g Guest) Reconfigure(in sdk.ReconfigureInput) (sdk.ReconfigureAnswer, error) {
	var answer sdk.ReconfigureAnswer
	if err := g.ask(abi.Reconfigure, in.Code, answer.Code); err != nil || !answer.Changed {
		return sdk.ReconfigureAnswer{Plan: in.Plan}, err
	}
	return answer, badAnswer(answer.Plan.Check(in.Lanes))
}

// A scratch is what one question needs and the next can use again.
type scratch struct {
	codec abi.Codec
	input []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (g Guest) ask(hook abi.Hook, input, answer func(*abi.Codec)) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	c := &s.codec
	*c = abi.Writer(s.input[:0])
	input(c)
	s.input = c.Bytes()
	data, err := g(hook, s.input)
	if err != nil {
		return err
	}
	*c = abi.Reader(data)
	answer(c)
	return badAnswer(c.Err())
}

func badAnswer(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("bad answer: %w", err)
}
