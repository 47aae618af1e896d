package transform

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"relay/internal/payload"
)

type selection = payload.Selection

var (
	whole = payload.Everything
	// kindOnly is enough to tell a value's type, and so whether it is true.
	kindOnly = &selection{}
	// passedOn is enough for a value that is only encoded again.
	passedOn = &selection{Rest: true}
)

// reach works out which parts of "." and of $event can affect the errors of a query, and
// the selected parts of its outputs. What it does not understand needs the whole value.
func reach(query *gojq.Query, outputs *selection) (input, event *selection) {
	variables := demands{}
	input = variables.query(query, outputs)
	return input, variables[eventVariable]
}

// hasRest reports whether any part of s may stay undecoded.
func hasRest(s *selection) bool {
	return s != nil && !s.Whole && (s.Rest || slices.ContainsFunc(slices.Collect(maps.Values(s.Fields)), hasRest))
}

// deferEventParts turns each `$event.name` into a call that fetches just that
// part, so that `.id // $event.hash` hashes only a body that has no ID.
func deferEventParts(query *gojq.Query) (parts []*selection) {
	rebound := false
	walk(query, func(p *gojq.Pattern) { rebound = rebound || p.Name == eventVariable })
	walk(query, func(p *gojq.PatternObject) { rebound = rebound || p.Key == eventVariable })
	walk(query, func(def *gojq.FuncDef) { rebound = rebound || slices.Contains(def.Args, eventVariable) })
	walk(query, func(t *gojq.Term) {
		if rebound || t.Func == nil || t.Func.Name != eventVariable || len(t.SuffixList) == 0 {
			return
		}
		variables := demands{}
		variables.term(t, whole)
		t.Func = &gojq.Func{Name: "_event_part", Args: []*gojq.Query{fill(strconv.Itoa(len(parts)))}}
		parts = append(parts, variables[eventVariable])
	})
	return parts
}

// demands holds what is needed of each variable. Its methods work backwards:
// given what is needed of a node's outputs, they return what is needed of its input.
type demands map[string]*selection

func (d demands) query(q *gojq.Query, out *selection) *selection {
	switch {
	case q == nil:
		return nil
	case len(q.FuncDefs) > 0:
		return d.opaque(q)
	case q.Term != nil:
		return d.term(q.Term, out)
	}
	if in := d.edit(q, out); in != nil {
		return in
	}
	switch q.Op {
	case gojq.OpPipe:
		right := d.query(q.Right, out)
		switch {
		case len(q.Patterns) == 0:
			return d.query(q.Left, right)
		case len(q.Patterns) == 1 && q.Patterns[0].Name != "":
			return union(right, d.query(q.Left, d[q.Patterns[0].Name]))
		}
		d.opaque(q.Patterns)
		return union(right, d.query(q.Left, whole))
	case gojq.OpComma:
		return union(d.query(q.Left, out), d.query(q.Right, out))
	case gojq.OpAlt:
		return union(d.query(q.Left, union(out, kindOnly)), d.query(q.Right, out))
	case gojq.OpAnd, gojq.OpOr:
		return union(d.query(q.Left, kindOnly), d.query(q.Right, kindOnly))
	case gojq.OpAdd, gojq.OpSub, gojq.OpMul, gojq.OpDiv, gojq.OpMod,
		gojq.OpEq, gojq.OpNe, gojq.OpGt, gojq.OpLt, gojq.OpGe, gojq.OpLe:
		return d.all(q.Left, q.Right)
	default:
		d.all(q.Left, q.Right)
		return whole
	}
}

// edit is for an operator that changes named fields of a value that is passed on. It returns nil for any other.
func (d demands) edit(q *gojq.Query, out *selection) *selection {
	switch {
	case out == nil || !out.Rest:
		return nil
	case q.Op == gojq.OpAdd && q.Right.Term != nil && q.Right.Term.Type == gojq.TermTypeObject:
		return union(d.query(q.Left, out), union(d.all(q.Right), kindOnly))
	case !slices.Contains(assignments, q.Op) || !isPath(q.Left):
		return nil
	case q.Op == gojq.OpModify:
		d.all(q.Right) // Its input is the old value.
		return union(out, d.all(q.Left))
	}
	return union(out, d.all(q.Left, q.Right))
}

// isPath reports whether a query only indexes, as `.a.b, .c[]` does.
func isPath(q *gojq.Query) bool {
	switch {
	case len(q.FuncDefs)+len(q.Patterns) > 0:
		return false
	case q.Term == nil:
		return (q.Op == gojq.OpComma || q.Op == gojq.OpPipe) && isPath(q.Left) && isPath(q.Right)
	}
	return q.Term.Type == gojq.TermTypeIndex || q.Term.Type == gojq.TermTypeQuery && isPath(q.Term.Query)
}

// all returns what the queries need when their whole outputs are needed.
func (d demands) all(queries ...*gojq.Query) (in *selection) {
	for _, q := range queries {
		in = union(in, d.query(q, whole))
	}
	return in
}

func (d demands) term(t *gojq.Term, out *selection) *selection {
	var keys *selection // A computed index reads the term's own input.
	for i := len(t.SuffixList) - 1; i >= 0; i-- {
		switch suffix := t.SuffixList[i]; {
		case suffix.Index != nil:
			out, keys = indexed(suffix.Index, out), union(keys, d.key(suffix.Index))
		case suffix.Iter:
			out = whole
		}
	}
	return union(keys, d.bareTerm(t, out))
}

func (d demands) bareTerm(t *gojq.Term, out *selection) *selection {
	switch t.Type {
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
		return nil
	case gojq.TermTypeIdentity:
		return out
	case gojq.TermTypeIndex:
		return union(indexed(t.Index, out), d.key(t.Index))
	case gojq.TermTypeQuery:
		return d.query(t.Query, out)
	case gojq.TermTypeUnary:
		return d.term(t.Unary.Term, whole)
	case gojq.TermTypeArray:
		return d.all(t.Array.Query)
	case gojq.TermTypeObject:
		return d.object(t.Object, out)
	case gojq.TermTypeString, gojq.TermTypeFormat:
		if t.Str == nil {
			return whole
		}
		return d.text(t.Str)
	case gojq.TermTypeIf:
		return d.conditional(t.If, out)
	case gojq.TermTypeTry:
		d.query(t.Try.Catch, out) // Its input is the error.
		if t.Try.Catch != nil && hasRest(out) {
			out = whole // The error may quote any part.
		}
		return d.query(t.Try.Body, out)
	case gojq.TermTypeFunc:
		return d.call(t.Func, out)
	default:
		return d.opaque(t)
	}
}

func indexed(index *gojq.Index, out *selection) *selection {
	if name, ok := fieldName(index); ok {
		return field(name, out)
	}
	return whole
}

func (d demands) key(index *gojq.Index) *selection {
	return union(d.text(index.Str), d.all(index.Start, index.End))
}

func (d demands) text(s *gojq.String) *selection {
	if s == nil {
		return nil
	}
	return d.all(s.Queries...)
}

func (d demands) object(object *gojq.Object, out *selection) (in *selection) {
	values := whole
	if out == passedOn {
		values = passedOn
	}
	for _, entry := range object.KeyVals {
		in = union(in, union(d.text(entry.KeyString), union(d.all(entry.KeyQuery), d.query(entry.Val, values))))
		switch {
		case strings.HasPrefix(entry.Key, "$"):
			d[entry.Key] = whole
		case entry.Val != nil:
		case entry.Key != "":
			in = union(in, field(entry.Key, values))
		default:
			in = union(in, indexed(&gojq.Index{Str: entry.KeyString}, values))
		}
	}
	return in
}

func (d demands) conditional(c *gojq.If, out *selection) *selection {
	in := out
	if c.Else != nil {
		in = d.query(c.Else, out)
	}
	for _, branch := range append([]*gojq.IfElif{{Cond: c.Cond, Then: c.Then}}, c.Elif...) {
		in = union(in, union(d.query(branch.Cond, kindOnly), d.query(branch.Then, out)))
	}
	return in
}

func (d demands) call(f *gojq.Func, out *selection) *selection {
	if strings.HasPrefix(f.Name, "$") {
		d[f.Name] = union(d[f.Name], out)
		return nil
	}
	switch signature(f.Name, len(f.Args)) {
	case "empty/0", "now/0", "_event_part/1":
		return nil
	case "not/0", "type/0":
		return kindOnly
	case "objects/0", "arrays/0", "iterables/0", "strings/0", "numbers/0", "booleans/0", "scalars/0", "values/0", "nulls/0":
		return union(out, kindOnly)
	case "select/1":
		return union(out, d.query(f.Args[0], kindOnly))
	case "error/1", "first/1", "last/1", "isempty/1", "limit/2", "IN/2":
		return d.all(f.Args...)
	case "any/2", "all/2":
		return d.query(f.Args[0], d.query(f.Args[1], kindOnly))
	case "del/1":
		if out != nil && out.Rest && isPath(f.Args[0]) {
			return union(out, d.query(f.Args[0], kindOnly))
		}
	case "has/1":
		if name, ok := literal(f.Args[0]); ok {
			return field(name, kindOnly)
		}
	}
	d.all(f.Args...)
	return whole
}

// opaque needs all of the input, and all of each variable that node mentions.
func (d demands) opaque(node any) *selection {
	walk(node, func(f *gojq.Func) { d[f.Name] = whole })
	walk(node, func(entry *gojq.ObjectKeyVal) { d[entry.Key] = whole })
	return whole
}

func field(name string, of *selection) *selection {
	return &selection{Fields: map[string]*selection{name: union(of, kindOnly)}}
}

func union(a, b *selection) *selection {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.Whole || b.Whole:
		return whole
	}
	fields := make(map[string]*selection, len(a.Fields)+len(b.Fields))
	for name := range a.Fields {
		fields[name] = union(a.Fields[name], within(b, name))
	}
	for name := range b.Fields {
		if a.Fields[name] == nil {
			fields[name] = union(within(a, name), b.Fields[name])
		}
	}
	return &selection{Fields: fields, Rest: a.Rest || b.Rest}
}

// within returns what s needs of one field.
func within(s *selection, name string) *selection {
	if s.Fields[name] == nil && s.Rest {
		return passedOn
	}
	return s.Fields[name]
}
