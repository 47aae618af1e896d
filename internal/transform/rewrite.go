package transform

import (
	"slices"

	"github.com/itchyny/gojq"
)

// The meter acts only between instructions, and a payload can make a single
// one allocate gigabytes, overflow the stack or run for hours. So each such
// instruction is rewritten to pass its operands through a guard first.

// guardedTarget checks the paths that A names, and then stands for A.
const guardedTarget = `[try path(A) | _guard_path] as $_paths | A`

// callGuards stand for a call, which is A.
var callGuards = map[string]string{
	"now/0":             `_arrival`,
	"fromdate/0":        `_fractional_time // A`,
	"fromdateiso8601/0": `_fractional_time // A`,
	"tojson/0":          `_guard_size | A`,
	"tostring/0":        `_guard_size | A`,
	"format/1":          `_guard_size | A`,
	"flatten/0":         `_guard_size | A`,
	"flatten/1":         `_guard_size | A`,
	"add/0":             `_guard_size | A`,
	"sort/0":            `_guard_size | A`,
	"unique/0":          `_guard_size | A`,
	"fromjson/0":        `_guard_json | A`,
	"tonumber/0":        `_guard_json | A`,
	"explode/0":         `_guard_split("") as $_separator | A`,
}

// argumentGuards stand for the first argument of a call, which is A.
var argumentGuards = map[string]string{
	"setpath/2":  `A | _guard_path`,
	"pick/1":     guardedTarget,
	"join/1":     `_guard_join(A)`,
	"split/1":    `_guard_split(A)`,
	"contains/1": `_guard_search(A)`,
	"inside/1":   `_guard_search(A)`,
	"index/1":    `_guard_index(A)`,
	"rindex/1":   `_guard_index(A)`,
	"indices/1":  `_guard_index(A)`,
	"test/1":     `_guard_pattern(A)`,
	"test/2":     `_guard_pattern(A)`,
	"sub/2":      `_guard_pattern(A)`,
	"capture/1":  `_guard_pattern(A)`,
	"match/1":    `_guard_pattern(A)`,
	"capture/2":  `_guard_matches(A)`,
	"match/2":    `_guard_matches(A)`,
	"sub/3":      `_guard_matches(A)`,
	"gsub/2":     `_guard_matches(A)`,
	"gsub/3":     `_guard_matches(A)`,
	"scan/1":     `_guard_matches(A)`,
	"scan/2":     `_guard_matches(A)`,
	"split/2":    `_guard_matches(A)`,
	"splits/1":   `_guard_matches(A)`,
	"splits/2":   `_guard_matches(A)`,
}

// operatorGuards stand for an operator, whose operands are A and B.
var operatorGuards = map[gojq.Operator]string{
	gojq.OpMul:       `_guard_multiply(A; B) as [$_a, $_b] | $_a * $_b`,
	gojq.OpDiv:       `_guard_divide(A; B) as [$_a, $_b] | $_a / $_b`,
	gojq.OpSub:       `_guard_subtract(A; B) as [$_a, $_b] | $_a - $_b`,
	gojq.OpUpdateMul: `B as $_operand | A |= (_guard_multiply(.; $_operand) as [$_a, $_b] | $_a * $_b)`,
	gojq.OpUpdateDiv: `B as $_operand | A |= (_guard_divide(.; $_operand) as [$_a, $_b] | $_a / $_b)`,
	gojq.OpUpdateSub: `B as $_operand | A |= (_guard_subtract(.; $_operand) as [$_a, $_b] | $_a - $_b)`,
}

var assignments = []gojq.Operator{
	gojq.OpAssign, gojq.OpModify, gojq.OpUpdateAdd, gojq.OpUpdateSub,
	gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod, gojq.OpUpdateAlt,
}

func addGuards(query *gojq.Query) {
	builtinCalls(query, func(term *gojq.Term, called string) {
		if template, ok := argumentGuards[called]; ok {
			term.Func.Args[0] = fill(template, term.Func.Args[0])
		} else if template, ok := callGuards[called]; ok {
			wrap(term, len(term.SuffixList), template)
		}
	})
	walk(query, func(term *gojq.Term) {
		if term.Type == gojq.TermTypeFormat {
			wrap(term, len(term.SuffixList), formatGuard(term.Format)+` | A`)
		}
	})
	walk(query, func(text *gojq.String) {
		for i, part := range text.Queries {
			if part.Term == nil || part.Term.Str == nil { // Else it is the text between two \(…).
				text.Queries[i] = fill(`(A | `+formatGuard(text.Format)+`)`, part)
			}
		}
	})
	walk(query, func(q *gojq.Query) {
		if slices.Contains(assignments, q.Op) && isComputed(q.Left) {
			q.Left = fill(guardedTarget, q.Left)
		}
		if template, ok := operatorGuards[q.Op]; ok {
			q.Term = fill("("+template+")", q.Left, q.Right).Term
			q.Left, q.Op, q.Right = nil, 0, nil
		}
	})
}

// formatGuard prepares the input of a format, such as @csv.
func formatGuard(format string) string {
	if format == "@base64d" {
		// jq ignores what follows the padding, such as a last line break. gojq would fail.
		return `_guard_size | tostring | .[:index("=")]`
	}
	return `_guard_size`
}

// isComputed reports whether the payload could choose an index in a path expression.
func isComputed(path *gojq.Query) (computed bool) {
	walk(path, func(*gojq.Func) { computed = true })
	walk(path, func(index *gojq.Index) {
		if _, named := fieldName(index); !named {
			computed = true
		}
	})
	return computed
}
