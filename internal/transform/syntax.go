package transform

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/itchyny/gojq"
)

// walk visits every node of type T in a parsed query, children first. gojq has no walker of its own.
func walk[T any](root any, visit func(*T)) {
	var descend func(reflect.Value)
	descend = func(value reflect.Value) {
		switch value.Kind() {
		case reflect.Slice:
			for _, element := range value.Seq2() {
				descend(element)
			}
		case reflect.Pointer:
			if value.IsNil() {
				return
			}
			for i := range value.Elem().NumField() {
				descend(value.Elem().Field(i))
			}
			if node, ok := reflect.TypeAssert[*T](value); ok {
				visit(node)
			}
		default:
		}
	}
	descend(reflect.ValueOf(root))
}

// fill parses one of our own templates, and puts parts in place of the words A and B.
func fill(template string, parts ...*gojq.Query) *gojq.Query {
	query, err := gojq.Parse(template)
	if err != nil {
		panic(fmt.Sprintf("template %q: %v", template, err))
	}
	walk(query, func(term *gojq.Term) {
		if term.Func != nil && (term.Func.Name == "A" || term.Func.Name == "B") {
			term.Type, term.Query, term.Func = gojq.TermTypeQuery, parts[term.Func.Name[0]-'A'], nil
		}
	})
	return query
}

// wrap replaces term by a template in which A is the term, before the last keep of its suffixes.
func wrap(term *gojq.Term, keep int, template string) {
	inner, split := *term, len(term.SuffixList)-keep
	inner.SuffixList = term.SuffixList[:split:split]
	*term = gojq.Term{
		Type:       gojq.TermTypeQuery,
		Query:      fill(template, &gojq.Query{Term: &inner}),
		SuffixList: term.SuffixList[split:],
	}
}

func signature(name string, arity int) string { return fmt.Sprintf("%s/%d", name, arity) }

// builtinCalls visits each call of a function that the program does not define itself.
func builtinCalls(query *gojq.Query, visit func(term *gojq.Term, signature string)) {
	own := map[string]bool{}
	walk(query, func(def *gojq.FuncDef) {
		own[signature(def.Name, len(def.Args))] = true
		for _, parameter := range def.Args {
			own[signature(strings.TrimPrefix(parameter, "$"), 0)] = true
		}
	})
	walk(query, func(term *gojq.Term) {
		if term.Func == nil {
			return
		}
		if called := signature(term.Func.Name, len(term.Func.Args)); !own[called] {
			visit(term, called)
		}
	})
}

// fieldName returns the name in `.name`, `."name"` or `.["name"]`.
func fieldName(index *gojq.Index) (string, bool) {
	switch {
	case index.Name != "":
		return index.Name, true
	case index.Str != nil:
		return index.Str.Str, index.Str.Queries == nil
	case index.IsSlice:
		return "", false
	}
	return literal(index.Start)
}

// literal returns the text of a query that is only a constant string.
func literal(query *gojq.Query) (string, bool) {
	term := query.Term
	if term == nil || term.Type != gojq.TermTypeString || term.Str.Queries != nil || len(term.SuffixList) > 0 {
		return "", false
	}
	return term.Str.Str, true
}
