package transform

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/itchyny/gojq"

	"relay/internal/payload"
)

const (
	// maxComparisons keeps one search to about a second.
	maxComparisons = 50_000_000
	// maxScannedBytes does the same for work that takes a few nanoseconds a byte.
	maxScannedBytes = 500_000_000
	maxProductBits  = 1 << 16
	maxPatternBytes = 8 << 10
	maxMatches      = 100_000
	// maxCachedPatterns is when a machine is dropped, and gojq's unbounded cache of regexps with it.
	maxCachedPatterns = 64
)

var (
	errTooManyPieces = fmt.Errorf("would cut a string into more than %d pieces", payload.MaxValues)
	errIndexTooLarge = fmt.Errorf("would set an array index above %d", payload.MaxValues)
	errSearchTooLong = errors.New("would compare too many values in one search")
)

// machine is one compiled copy of a program, with the state of its current run. One goroutine uses it at a time.
type machine struct {
	code     *gojq.Code
	meter    meter
	in       *Input
	patterns map[string]bool
	// readsLines says that the run has called ndjson, to which a body of several lines is no fault.
	readsLines bool
}

func newMachine(p *Program) (*machine, error) {
	m := &machine{patterns: map[string]bool{}}
	var err error
	m.code, err = gojq.Compile(p.query,
		gojq.WithVariables([]string{eventVariable}),
		gojq.WithFunction("_arrival", 0, 0, func(any, []any) any { return float64(m.in.Now.UnixMicro()) / 1e6 }),
		gojq.WithFunction("_event_part", 1, 1, func(_ any, args []any) any { return m.in.event(p.eventParts[args[0].(int)]) }),
		gojq.WithFunction("sha256", 0, 0, sha256Hex),
		gojq.WithFunction("fromxml", 0, 0, m.fromXML),
		gojq.WithIterFunction("ndjson", 0, 0, m.ndjson),
		gojq.WithFunction("_fractional_time", 0, 0, fractionalTime),
		inputGuard("_guard_size", checkSize),
		inputGuard("_guard_json", checkJSON),
		inputGuard("_guard_path", checkPath),
		argumentGuard("_guard_join", checkJoin),
		argumentGuard("_guard_split", checkSplit),
		argumentGuard("_guard_search", checkSearch),
		argumentGuard("_guard_index", checkIndex),
		argumentGuard("_guard_pattern", func(text, pattern any) error { return m.checkPattern(text, pattern, false) }),
		argumentGuard("_guard_matches", func(text, pattern any) error { return m.checkPattern(text, pattern, true) }),
		operandGuard("_guard_multiply", checkProduct),
		operandGuard("_guard_divide", checkSplit),
		operandGuard("_guard_subtract", checkSearch),
	)
	return m, err
}

// inputGuard defines a jq function that gives its input, if that passes.
func inputGuard(name string, check func(input any) error) gojq.CompilerOption {
	return gojq.WithFunction(name, 0, 0, func(input any, _ []any) any { return errorOr(check(input), input) })
}

// argumentGuard defines a jq function that gives its argument, if that passes with the input.
func argumentGuard(name string, check func(input, argument any) error) gojq.CompilerOption {
	return gojq.WithFunction(name, 1, 1, func(input any, args []any) any { return errorOr(check(input, args[0]), args[0]) })
}

// operandGuard defines a jq function that gives its two arguments as an array, if they pass.
func operandGuard(name string, check func(left, right any) error) gojq.CompilerOption {
	return gojq.WithFunction(name, 2, 2, func(_ any, args []any) any {
		return errorOr(check(args[0], args[1]), []any{args[0], args[1]})
	})
}

func errorOr(err error, value any) any {
	if err != nil {
		return err
	}
	return value
}

func checkJSON(input any) error {
	text, _ := input.(string)
	return payload.CheckLimits(text)
}

func checkPath(path any) error {
	steps, _ := path.([]any)
	if len(steps) > payload.MaxDepth {
		return payload.ErrTooDeep
	}
	elements := 0.0
	for _, step := range steps {
		if index, ok := gojq.ToFloat64(step); ok && index > 0 {
			elements += index
		}
	}
	if elements > payload.MaxValues {
		return errIndexTooLarge
	}
	return nil
}

func checkJoin(pieces, separator any) error {
	text, _ := separator.(string)
	list, _ := pieces.([]any)
	object, _ := pieces.(map[string]any)
	room := MaxOutputBytes - len(text)*max(len(list)+len(object)-1, 0)
	return subtractSize(pieces, &room, 0)
}

func checkSplit(input, separator any) error {
	text, _ := input.(string)
	if by, ok := separator.(string); ok && len(text) > payload.MaxValues && strings.Count(text, by) > payload.MaxValues {
		return errTooManyPieces
	}
	return nil
}

// checkSearch guards the functions that compare each part of one value with each part of another.
func checkSearch(a, b any) error {
	if countValues(a, 0)*countValues(b, 0) > maxComparisons {
		return errSearchTooLong
	}
	return nil
}

func countValues(value any, depth int) int {
	count := 1
	add := func(child any) bool {
		count += countValues(child, depth+1)
		return count <= maxComparisons
	}
	if depth > payload.MaxDepth {
		return maxComparisons + 1
	}
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			if !add(element) {
				break
			}
		}
	case map[string]any:
		for _, field := range value {
			if !add(field) {
				break
			}
		}
	}
	return count
}

// checkIndex guards the searches for which gojq turns strings into arrays.
func checkIndex(input, sought any) error {
	text, _ := input.(string)
	part, _ := sought.(string)
	if len(text)*len(part) > maxComparisons {
		return errSearchTooLong
	}
	return errors.Join(checkSplit(input, ""), checkSearch(input, sought))
}

func checkProduct(left, right any) error {
	for _, pair := range [][2]any{{left, right}, {right, left}} {
		switch factor := pair[0].(type) {
		case string:
			if times, ok := gojq.ToFloat64(pair[1]); ok && float64(len(factor))*times > MaxOutputBytes {
				return errTooLarge
			}
		case *big.Int:
			if factor.BitLen() > maxProductBits {
				return errors.New("would multiply a number that is too large")
			}
		}
	}
	return nil
}

// checkPattern guards a regexp, of which all matches may be asked for.
func (m *machine) checkPattern(input, argument any, all bool) error {
	if withFlags, ok := argument.([]any); ok && len(withFlags) > 0 {
		argument, all = withFlags[0], true
	}
	text, _ := input.(string)
	pattern, _ := argument.(string)
	if len(pattern) > maxPatternBytes {
		return fmt.Errorf("the regular expression is longer than %d bytes", maxPatternBytes)
	}
	m.patterns[pattern] = true
	if len(text)*max(len(pattern), 8) < 64<<10 {
		return nil
	}

	pattern = "(?is)" + pattern // Flags can only add these matches.
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil // gojq reports it.
	}
	compiled, err := syntax.Compile(parsed.Simplify())
	if err != nil || len(compiled.Inst)*len(text) > maxScannedBytes {
		return errors.New("the text is too long for this regular expression")
	}
	// gojq counts the characters before each match and each group from the start of the text.
	limit := min(maxMatches, maxScannedBytes/len(text)) / (parsed.MaxCap() + 1)
	if all && len(regexp.MustCompile(pattern).FindAllStringIndex(text, limit+1)) > limit {
		return errors.New("the regular expression matches too often in so long a text")
	}
	return nil
}
