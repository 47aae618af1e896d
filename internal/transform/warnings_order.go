package transform

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/itchyny/gojq"
)

// jq keeps an object's keys in the order in which they were made, and gojq sorts them. That
// changes a result wherever a program turns an object into a list or a text.

// keyOrderWarnings follows the objects that a program spells out with unsorted keys. Of a payload's
// values it cannot know which are objects, so there it warns only of to_entries.
func keyOrderWarnings(query *gojq.Query) []string {
	flow := &keyOrder{variables: map[string]nesting{}}
	flow.query(query, 0)
	called := map[string]bool{}
	builtinCalls(query, func(term *gojq.Term, _ string) { called[term.Func.Name] = true })
	// With one of these, the order of the entries most likely has no effect.
	indifferent := []string{"from_entries", "sort", "sort_by", "group_by", "unique", "unique_by", "any", "all", "INDEX"}
	if called["to_entries"] && !slices.ContainsFunc(indifferent, func(name string) bool { return called[name] }) {
		flow.found = append(flow.found, "to_entries gives the keys sorted, while jq keeps their order; list the fields in an array, or add sort_by(.key) if sorted is right")
	}
	return flow.found
}

// nesting is 1 for an object with unsorted keys, one more for each array around it, and 0 for anything else.
type nesting int

const unsortedObject nesting = 1

func (n nesting) inArray() nesting { return n + min(n, 1) }

type keyOrder struct {
	variables map[string]nesting
	found     []string
}

func (k *keyOrder) warn(reader string) {
	k.found = append(k.found, fmt.Sprintf("%s takes an object's keys sorted, while jq takes them as they are written; use an array such as [.name, .email], or write the keys sorted", reader))
}

func (k *keyOrder) query(q *gojq.Query, in nesting) nesting {
	switch {
	case q == nil:
		return 0
	case q.Term != nil:
		return k.term(q.Term, in)
	}
	left := k.query(q.Left, in)
	switch {
	case q.Op == gojq.OpPipe && len(q.Patterns) > 0:
		k.variables[q.Patterns[0].Name] = left
		return k.query(q.Right, in)
	case q.Op == gojq.OpPipe:
		return k.query(q.Right, left)
	case slices.Contains(assignments, q.Op):
		return in
	}
	right := k.query(q.Right, in)
	if slices.Contains([]gojq.Operator{gojq.OpComma, gojq.OpAlt, gojq.OpAdd, gojq.OpMul}, q.Op) {
		return max(left, right)
	}
	return 0
}

func (k *keyOrder) term(t *gojq.Term, in nesting) nesting {
	out := k.bareTerm(t, in)
	for _, suffix := range t.SuffixList {
		if suffix.Iter {
			out = k.iterate(".[]", out)
		} else if suffix.Index != nil {
			out = indexInto(suffix.Index, out)
		}
	}
	return out
}

func (k *keyOrder) iterate(reader string, in nesting) nesting {
	if in == unsortedObject {
		k.warn(reader)
	}
	return max(in-1, 0)
}

func indexInto(index *gojq.Index, in nesting) nesting {
	if index.IsSlice {
		return in
	}
	return max(in-1, 0)
}

func (k *keyOrder) bareTerm(t *gojq.Term, in nesting) nesting {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return in
	case gojq.TermTypeIndex:
		return indexInto(t.Index, in)
	case gojq.TermTypeQuery:
		return k.query(t.Query, in)
	case gojq.TermTypeArray:
		return k.query(t.Array.Query, in).inArray()
	case gojq.TermTypeObject:
		return k.object(t.Object, in)
	case gojq.TermTypeTry:
		return max(k.query(t.Try.Body, in), k.query(t.Try.Catch, 0))
	case gojq.TermTypeIf:
		out := max(k.query(t.If.Then, in), k.query(t.If.Else, in))
		for _, branch := range t.If.Elif {
			out = max(out, k.query(branch.Then, in))
		}
		return out
	case gojq.TermTypeString, gojq.TermTypeFormat:
		k.text(t, in)
	case gojq.TermTypeFunc:
		return k.call(t.Func, in)
	default:
	}
	return 0
}

func (k *keyOrder) text(t *gojq.Term, in nesting) {
	if t.Str == nil {
		if in > 0 {
			k.warn(t.Format)
		}
		return
	}
	for _, part := range t.Str.Queries {
		if k.query(part, in) > 0 {
			k.warn(`\(…)`)
		}
	}
}

func (k *keyOrder) object(object *gojq.Object, in nesting) nesting {
	var keys []string
	for _, entry := range object.KeyVals {
		k.query(entry.Val, in)
		if key := cmp.Or(entry.Key, cmp.Or(entry.KeyString, &gojq.String{}).Str); key != "" && key[0] == '$' {
			keys = append(keys, key[1:])
		} else if key != "" {
			keys = append(keys, key)
		}
	}
	if slices.IsSorted(keys) {
		return 0
	}
	return unsortedObject
}

func (k *keyOrder) call(f *gojq.Func, in nesting) nesting {
	switch signature(f.Name, len(f.Args)) {
	case "map/1":
		return k.query(f.Args[0], k.iterate(f.Name, in)).inArray()
	case "add/0", "join/1", "flatten/0", "flatten/1":
		return k.iterate(f.Name, in)
	case "first/0", "last/0":
		return max(in-1, 0)
	case "tojson/0", "tostring/0", "paths/0", "paths/1", "leaf_paths/0", "tostream/0":
		if in > 0 {
			k.warn(f.Name)
		}
	case "select/1", "del/1", "values/0", "map_values/1", "with_entries/1", "sort_by/1", "unique_by/1", "reverse/0":
		return in
	}
	for _, argument := range f.Args {
		k.query(argument, 0)
	}
	return k.variables[f.Name]
}
