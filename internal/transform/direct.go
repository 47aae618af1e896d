package transform

import (
	"encoding/json"
	"strings"

	"github.com/itchyny/gojq"
)

// A direct gives the output of a program without gojq, which takes microseconds to start.
// Most IDs, types and conditions only pick, join and compare short values, and hundreds may run on one event.
//
// It gives at most one output, a scalar. Whatever else comes up, an error included, is unknown, and left to gojq.
type direct func(in *Input) (output any, known bool)

// noOutput is what a direct gives for jq's empty.
type noOutput struct{}

func unknown(*Input) (any, bool) { return nil, false }

func constant(value any) direct { return func(*Input) (any, bool) { return value, true } }

func isTrue(value any) bool { return value != nil && value != false && value != noOutput{} }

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

// comparand also takes a number, whose spelling would matter anywhere else.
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
		if known && value != (noOutput{}) && isTrue(value) != decisive {
			value, known = right(in)
		}
		if value == (noOutput{}) {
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
		if !known || a == (noOutput{}) || b == (noOutput{}) {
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
	filter := filterOf(query)
	if filter == nil {
		return unknown
	}
	return func(in *Input) (any, bool) {
		value, known := input(in)
		if !known || value == (noOutput{}) {
			return value, known
		}
		return filter(value)
	}
}

var textTests = map[string]func(text, part string) bool{
	"startswith/1": strings.HasPrefix, "endswith/1": strings.HasSuffix, "contains/1": strings.Contains,
}

func filterOf(query *gojq.Query) func(any) (any, bool) {
	term := query.Term
	if term == nil || term.Func == nil || len(term.SuffixList)+len(query.FuncDefs) > 0 {
		return nil
	}
	switch called := signature(term.Func.Name, len(term.Func.Args)); {
	case called == "not/0":
		return func(value any) (any, bool) { return !isTrue(value), true }
	case called == "strings/0":
		return func(value any) (any, bool) {
			if _, isText := value.(string); !isText {
				return noOutput{}, true
			}
			return value, true
		}
	case textTests[called] != nil:
		part, isLiteral := literal(term.Func.Args[0])
		test := textTests[called]
		return func(value any) (any, bool) {
			text, isText := value.(string)
			return test(text, part), isText && isLiteral
		}
	}
	return nil
}
