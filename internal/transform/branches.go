package transform

import (
	"slices"

	"github.com/itchyny/gojq"
)

var branchingOperators = []gojq.Operator{gojq.OpComma, gojq.OpAlt, gojq.OpAnd, gojq.OpOr}

// separateBranches puts a step that does nothing between a branch and what it is piped into.
//
// gojq merges the last instruction of a branch with a constant or variable that follows it, although the other
// branches jump between the two. So {a: (.x // $y | 2)} would leave a stray value on the stack, and take it for the key.
func separateBranches(query *gojq.Query) {
	walk(query, func(q *gojq.Query) {
		if q.Op == gojq.OpPipe && len(q.Patterns) == 0 && branches(q.Left) {
			q.Right = fill(`. as $_input | A`, q.Right)
		}
	})
}

func branches(query *gojq.Query) (found bool) {
	walk(query, func(q *gojq.Query) {
		found = found || slices.Contains(branchingOperators, q.Op) || q.Term != nil && (q.Term.If != nil || q.Term.Try != nil)
	})
	return found
}
