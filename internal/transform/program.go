// Package transform runs jq programs on payloads, within limits that no payload can pass.
package transform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/itchyny/gojq"
	"golang.org/x/sync/semaphore"

	"relay/internal/payload"
	"relay/internal/throttle"
)

// The limits of one run of a program.
const (
	// MaxTime is processor time, so neither waiting nor a busy machine counts.
	MaxTime        = time.Second
	MaxOutputs     = 10_000
	MaxOutputBytes = 32 << 20
	// MaxMemory is how far the heap may grow while a program runs.
	MaxMemory = 256 << 20
)

const eventVariable = "$event"

// Program is a compiled jq program. It is safe for concurrent use.
type Program struct {
	text     string
	query    *gojq.Query
	warnings []string
	direct   direct
	assigns  bool
	// input and event are the parts of "." and of $event that the program can touch.
	input, event *payload.Selection
	// inputToEncode replaces input when the outputs are only encoded. It leaves undecoded what the program copies without reading.
	inputToEncode *payload.Selection
	// eventParts are the parts of $event that it fetches only when it gets to them.
	eventParts []*payload.Selection
	// machines holds compiled copies: gojq writes to a program's constants
	// when it deletes, so no two goroutines may run the same copy.
	machines sync.Pool
	// slots has one for each slow run that may be under way.
	slots *semaphore.Weighted
}

// CompileError is a fault in the text of a program.
type CompileError struct {
	// Offset is the byte of the text at which the fault starts, from 0.
	Offset  int
	Message string
}

func (e *CompileError) Error() string { return e.Message }

// Compile prepares a jq program. Its error is a [*CompileError].
func Compile(text string) (*Program, error) {
	query, err := parse(text)
	if err != nil {
		return nil, err
	}
	return build(text, query)
}

func parse(text string) (*gojq.Query, error) {
	query, err := gojq.Parse(text)
	if syntax, ok := errors.AsType[*gojq.ParseError](err); ok {
		return nil, &CompileError{max(syntax.Offset-len(syntax.Token), 0), err.Error()}
	}
	return query, err
}

func build(text string, query *gojq.Query) (*Program, error) {
	p := &Program{text: text, query: query, warnings: warnings(query), direct: directOf(query), slots: semaphore.NewWeighted(programSlots)}
	walk(query, func(part *gojq.Query) { p.assigns = p.assigns || part.Op == gojq.OpAssign })
	p.eventParts = deferEventParts(query)
	p.input, p.event = reach(query, whole)
	if p.inputToEncode, _ = reach(query, passedOn); !hasRest(p.inputToEncode) {
		p.inputToEncode = p.input
	}
	addGuards(query)
	separateBranches(query)
	m, err := newMachine(p)
	if err != nil {
		// The compiler gives no position, but ends its message with the name that it missed.
		name, _, _ := strings.Cut(err.Error()[strings.LastIndex(err.Error(), " ")+1:], "/")
		return nil, &CompileError{max(strings.Index(text, name), 0), err.Error()}
	}
	p.machines.Put(m)
	return p, nil
}

// String returns the text of the program, and "" for a nil one.
func (p *Program) String() string {
	if p == nil {
		return ""
	}
	return p.text
}

// Warnings returns what the program's author should know, a sentence each.
func (p *Program) Warnings() []string { return p.warnings }

// Assigns reports whether the program has an "=". In a condition that is most likely a typo for "==", and always true.
func (p *Program) Assigns() bool { return p.assigns }

// EventNames returns the names that the program spells out under one field of $event, sorted.
func (p *Program) EventNames(field string) (names []string) {
	for _, part := range append([]*payload.Selection{p.event}, p.eventParts...) {
		if part != nil && part.Fields[field] != nil {
			names = slices.AppendSeq(names, maps.Keys(part.Fields[field].Fields))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Input is what a program runs on. One goroutine uses it at a time.
type Input struct {
	// Payload is ".".
	Payload *payload.Document
	// Event returns $event with at least the selected parts. Without it, $event is null.
	Event func(*payload.Selection) any
	// Header, if set, returns what Event has under one name of headers, without making the objects around it.
	Header func(name string) any
	// Now is what `now` gives.
	Now time.Time
	// Budget, if set, ends the run early. Without one it waits for slots as long as it takes.
	Budget *Budget

	recent readFields
	xml    parsedXML
}

func (in *Input) event(part *payload.Selection) any {
	if part == nil || in.Event == nil {
		return nil
	}
	return in.Event(part)
}

// Each calls visit with every output, and stops at the first error. An output
// is valid only during its visit, and must not be changed. If ctx ends a run,
// the error is that of ctx.
func (p *Program) Each(ctx context.Context, in *Input, visit func(output any) error) error {
	return p.each(ctx, in, p.input, visit)
}

// each decodes the selected parts of ".".
func (p *Program) each(ctx context.Context, in *Input, parts *selection, visit func(output any) error) error {
	if output, known := p.direct(in); known {
		if isEmpty(output) {
			return nil
		}
		return visit(output)
	}
	return p.run(ctx, in, parts, visit)
}

// run is each through gojq.
func (p *Program) run(ctx context.Context, in *Input, parts *selection, visit func(output any) error) error {
	visited, slots := 0, int64(1)
	err := p.runWith(ctx, in, parts, slots, func(output any) (err error) {
		if err = visit(output); err == nil {
			visited++
		}
		return err
	})
	switch {
	case errors.Is(err, errTooHungry) && throttle.Applies(ctx):
		return err // A reader's jq must not take every slot from the rules.
	case errors.Is(err, errTooHungry):
		slots = processSlots // The memory may have been that of other programs.
	case err == nil || parts == p.input || ctx.Err() != nil || slices.Contains([]error{ErrBusy, ErrDeadline, errTooSlow}, err):
		return err
	}
	// Run again with everything decoded, since the message of an error may quote a part that was not.
	// The outputs are the same, so those that were visited are skipped.
	return p.runWith(ctx, in, p.input, slots, func(output any) error {
		if visited--; visited >= 0 {
			return nil
		}
		return visit(output)
	})
}

// runWith takes that many of the process's slots, if the run turns out slow.
func (p *Program) runWith(ctx context.Context, in *Input, parts *selection, slots int64, visit func(output any) error) (err error) {
	m, pooled := p.machines.Get().(*machine)
	if !pooled {
		if m, err = newMachine(p); err != nil {
			return err
		}
	}
	m.in, m.readsLines = in, false
	defer func() {
		m.meter.finish()
		m.in = nil
		if cause := recover(); cause != nil {
			err = fmt.Errorf("jq failed internally: %v", cause)
		} else if len(m.patterns) <= maxCachedPatterns {
			p.machines.Put(m)
		}
	}()

	input, err := in.Payload.Select(parts)
	if err != nil {
		return err
	}
	event := in.event(p.event)
	m.meter = meter{Context: ctx, budget: in.Budget, own: p.slots, weight: slots, nextWatch: time.Now().Add(slowAfter)}
	return m.drain(m.code.RunWithContext(&m.meter, input, event), visit)
}

func (m *machine) drain(outputs gojq.Iter, visit func(any) error) error {
	room := MaxOutputBytes
	for count := 1; ; count++ {
		output, more := outputs.Next()
		if !more {
			return nil
		}
		if err, failed := output.(error); failed {
			return m.explain(describe(err))
		}
		if count > MaxOutputs {
			return errTooManyOutputs
		}
		if err := subtractSize(output, &room, 0); err != nil {
			return err
		}
		if err := visit(output); err != nil {
			return err
		}
	}
}

// explain adds the likely cause to an error, if the body was meant as JSON but is invalid.
func (m *machine) explain(err error) error {
	if err == nil || m.meter.stop != nil || m.readsLines {
		return err
	}
	if fault := m.in.Payload.Fault(); fault != "" {
		return fmt.Errorf("%s; %w", fault, err)
	}
	return err
}

// JSON returns every output as compact JSON, with sorted keys.
func (p *Program) JSON(ctx context.Context, in *Input) ([][]byte, error) {
	var outputs [][]byte
	err := p.each(ctx, in, p.inputToEncode, func(output any) error {
		outputs = append(outputs, Marshal(output))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// One is [Program.Each] for a program that must give one output. None counts as null.
func (p *Program) One(ctx context.Context, in *Input, visit func(output any) error) error {
	visited := false
	err := p.Each(ctx, in, func(output any) error {
		if visited {
			return errors.New("gave several values, where one is needed")
		}
		visited = true
		return visit(output)
	})
	if err == nil && !visited {
		return visit(nil)
	}
	return err
}

// Matches reports whether any output is true, as jq sees it: neither false nor null.
func (p *Program) Matches(ctx context.Context, in *Input) (bool, error) {
	if output, known := p.direct(in); known {
		return isTrue(output), nil
	}
	matched, _, err := p.Judge(ctx, in)
	return matched, err
}

var errDecided = errors.New("decided")

// Judge is [Program.Matches], and also says what the program gave, without
// quoting the payload: "true", "false", "null", "nothing", "a string" and so on.
func (p *Program) Judge(ctx context.Context, in *Input) (matched bool, gave string, err error) {
	gave = "nothing"
	err = p.Each(ctx, in, func(output any) error {
		if gave = Kind(output); !isTrue(output) {
			return nil
		}
		return errDecided
	})
	if errors.Is(err, errDecided) {
		return true, gave, nil
	}
	return false, gave, err
}
