package transform

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/itchyny/gojq"
)

// A direct is a fast path. It gives the output of a simple program without gojq, which takes microseconds to start.
// Most IDs, types and conditions only pick, join and compare short values, and hundreds may run on one event.
//
// It gives at most one output, a scalar. For anything else, errors included, known is false and gojq runs the program.
type direct func(in *Input) (output any, known bool)

// noOutput is what a direct gives for jq's empty.
type noOutput struct{}

func unknown(*Input) (any, bool) { return nil, false }

func constant(value any) direct { return func(*Input) (any, bool) { return value, true } }

func isEmpty(value any) bool {
	_, empty := value.(noOutput)
	return empty
}

func isTrue(value any) bool {
	switch value := value.(type) {
	case nil, noOutput:
		return false
	case bool:
		return value
	}
	return true
}

func directOf(query *gojq.Query) direct {
	switch {
	case len(query.FuncDefs)+len(query.Patterns)+len(query.Imports) > 0:
		return unknown
	case query.Term != nil:
		return directTerm(query.Term)
	}
	switch query.Op {
	case gojq.OpPipe:
		return directPipe(directOf(query.Left), query.Right)
	case gojq.OpAlt:
		return alternative(directOf(query.Left), directOf(query.Right))
	case gojq.OpAnd, gojq.OpOr:
		return logical(query.Op == gojq.OpOr, directOf(query.Left), directOf(query.Right))
	case gojq.OpAdd:
		return binary(directOf(query.Left), directOf(query.Right), joinTexts)
	}
	holds := comparisons[query.Op]
	if holds == nil {
		return unknown
	}
	return binary(comparand(query.Left), comparand(query.Right), func(a, b any) (any, bool) { return holds(gojq.Compare(a, b)), true })
}

var comparisons = map[gojq.Operator]func(order int) bool{
	gojq.OpEq: func(order int) bool { return order == 0 },
	gojq.OpNe: func(order int) bool { return order != 0 },
	gojq.OpLt: func(order int) bool { return order < 0 },
	gojq.OpLe: func(order int) bool { return order <= 0 },
	gojq.OpGt: func(order int) bool { return order > 0 },
	gojq.OpGe: func(order int) bool { return order >= 0 },
}

// comparand also accepts a number literal. Only a comparison can, since any other output would depend on how gojq spells it.
func comparand(query *gojq.Query) direct {
	if t := query.Term; t != nil && t.Type == gojq.TermTypeNumber && len(t.SuffixList) == 0 && json.Valid([]byte(t.Number)) {
		return constant(json.Number(t.Number))
	}
	return directOf(query)
}

func directTerm(term *gojq.Term) direct {
	if field := fieldOf(term); field != nil {
		return field.read
	}
	if len(term.SuffixList) > 0 {
		return unknown
	}
	switch term.Type {
	case gojq.TermTypeQuery:
		return directOf(term.Query)
	case gojq.TermTypeNull:
		return constant(nil)
	case gojq.TermTypeTrue, gojq.TermTypeFalse:
		return constant(term.Type == gojq.TermTypeTrue)
	}
	if text, ok := literal(&gojq.Query{Term: term}); ok {
		return constant(text)
	}
	return unknown
}

func alternative(left, right direct) direct {
	return func(in *Input) (any, bool) {
		if value, known := left(in); !known || isTrue(value) {
			return value, known
		}
		return right(in)
	}
}

// logical is "or" if a true left side decides it, and else "and".
func logical(decisive bool, left, right direct) direct {
	return func(in *Input) (any, bool) {
		value, known := left(in)
		if known && !isEmpty(value) && isTrue(value) != decisive {
			value, known = right(in)
		}
		if isEmpty(value) {
			return value, known
		}
		return isTrue(value), known
	}
}

func binary(left, right direct, combine func(a, b any) (any, bool)) direct {
	return func(in *Input) (any, bool) {
		a, known := left(in)
		if !known {
			return nil, false
		}
		b, known := right(in)
		if !known || isEmpty(a) || isEmpty(b) {
			return noOutput{}, known
		}
		return combine(a, b)
	}
}

func joinTexts(a, b any) (any, bool) {
	first, isText := a.(string)
	second, isAlsoText := b.(string)
	return first + second, isText && isAlsoText
}

func directPipe(input direct, query *gojq.Query) direct {
	term := query.Term
	if term == nil || term.Func == nil || len(term.SuffixList)+len(query.FuncDefs) > 0 {
		return unknown
	}
	switch signature(term.Func.Name, len(term.Func.Args)) {
	case "not/0":
		return filtered(input, func(value any) (any, bool) { return !isTrue(value), true })
	case "strings/0":
		return filtered(input, keepText)
	case "startswith/1":
		return textTest(input, term.Func, strings.HasPrefix)
	case "endswith/1":
		return textTest(input, term.Func, strings.HasSuffix)
	case "contains/1":
		return textTest(input, term.Func, strings.Contains)
	case "test/1":
		text, _ := literal(term.Func.Args[0])
		if pattern, err := regexp.Compile(text); err == nil && len(text) <= longestDirectPattern {
			return textTest(input, term.Func, func(text, _ string) bool { return pattern.MatchString(text) })
		}
	}
	return unknown
}

func filtered(input direct, filter func(any) (any, bool)) direct {
	return func(in *Input) (any, bool) {
		value, known := input(in)
		if !known || isEmpty(value) {
			return value, known
		}
		return filter(value)
	}
}

func keepText(value any) (any, bool) {
	if _, isText := value.(string); !isText {
		return noOutput{}, true
	}
	return value, true
}

func textTest(input direct, call *gojq.Func, test func(text, argument string) bool) direct {
	argument, isLiteral := literal(call.Args[0])
	if !isLiteral {
		return unknown
	}
	return filtered(input, func(value any) (any, bool) {
		text, isText := value.(string)
		return test(text, argument), isText
	})
}
