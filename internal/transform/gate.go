package transform

import (
	"context"
	"encoding/json"

	"github.com/itchyny/gojq"

	"relay/internal/payload"
)

// gate is the comparison that a condition starts with, as in `.account == "acme" and …`.
// Hundreds of rules may differ only in its constant, so its field is read once for all of them.
type gate struct {
	field    *Program
	constant any
}

// fieldValue is what a gate's field gave on one input.
type fieldValue struct {
	of    *payload.Document
	field string
	value any
	err   error
}

// gateOf returns nil unless query is false whenever a plain field differs from a constant.
func gateOf(query *gojq.Query) *gate {
	for query.Op == gojq.OpAnd && len(query.FuncDefs) == 0 {
		query = query.Left
	}
	if query.Op != gojq.OpEq || len(query.FuncDefs) > 0 || !isPlainField(query.Left) {
		return nil
	}
	var constant any
	if text, ok := literal(query.Right); ok {
		constant = text
	} else if term := query.Right.Term; term != nil && term.Type == gojq.TermTypeNumber && len(term.SuffixList) == 0 && json.Valid([]byte(term.Number)) {
		constant = json.Number(term.Number)
	} else {
		return nil
	}
	field, err := Compile(query.Left.String())
	if err != nil {
		return nil
	}
	return &gate{field, constant}
}

// isPlainField reports whether query is like `.a.b`, and so gives one value or an error.
func isPlainField(query *gojq.Query) bool {
	term := query.Term
	if term == nil || term.Type != gojq.TermTypeIndex || len(query.FuncDefs) > 0 {
		return false
	}
	_, plain := fieldName(term.Index)
	for _, suffix := range term.SuffixList {
		if !plain || suffix.Index == nil {
			return false
		}
		_, plain = fieldName(suffix.Index)
	}
	return plain
}

// shut reports whether the condition is sure to be false. An error is left for the whole program to give.
func (g *gate) shut(ctx context.Context, in *Input) bool {
	if g == nil {
		return false
	}
	read := &in.lastField
	if read.of != in.Payload || read.field != g.field.text {
		*read = fieldValue{of: in.Payload, field: g.field.text}
		read.err = g.field.One(ctx, in, func(value any) error {
			read.value = value // a part of the payload, so it outlasts the visit
			return nil
		})
	}
	return read.err == nil && gojq.Compare(read.value, g.constant) != 0
}
