package transform

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func spell(s *selection) string {
	switch {
	case s == nil:
		return "-"
	case s.Whole:
		return "*"
	}
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(s.Fields)) {
		fields = append(fields, name+spell(s.Fields[name]))
	}
	if s.Rest {
		fields = append(fields, "…")
	}
	return "{" + strings.Join(fields, " ") + "}"
}

func TestReachIsNarrow(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`$event.headers["x-id"] // $event.hash`:             "-",
		`.a.b > 0 and (.c | not)`:                           "{a{b*} c{}}",
		`{a, b: .c."d", e: "\(.f | ascii_downcase)"}`:       "{a* c{d*} f*}",
		`.pull | select(.draft) | {n: .number}`:             "{pull{draft{} number*}}",
		`. as $root | .items[] | {id, shop: $root.shop.id}`: "{items* shop{id*}}",
		`any(.labels[]; .name == "bug")`:                    "{labels*}",
		`(objects | .a?) // .b`:                             "{a* b*}",
		`if has("a") then .b else error("no") end`:          "{a{} b*}",
		`del(.a)`: "*",
	} {
		assert.Equal(t, want, spell(compile(t, text).input), text)
	}
}

func TestWhatIsOnlyPassedOnIsNotDecoded(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`del(.a.b, .c)`:                    "{a{b{…} …} c{…} …}",
		`.a.b = .c | .d |= ascii_downcase`: "{a{b* …} c* d* …}",
		`. + {seen: now}`:                  "{…}",
		`{type, object: .data.object}`:     "{data{object{…}} type{…}}",
		`del(.a) | tojson`:                 "*",
		`del(.. | .secret?)`:               "*",
	} {
		assert.Equal(t, want, spell(compile(t, text).inputToEncode), text)
	}
}

func TestEventPartsAreFetchedOnlyWhenReached(t *testing.T) {
	t.Parallel()
	in := input(`{"id":1}`)
	var fetched []string
	in.Event = func(part *selection) any {
		fetched = append(fetched, spell(part))
		return nil
	}
	_, err := compile(t, `$event.headers["x-id"] // .id // $event.hash`).JSON(t.Context(), in)
	require.NoError(t, err)
	assert.Equal(t, []string{"{headers{x-id*}}"}, fetched)
}

// In both grammars, each § is replaced by another production.
var (
	jqLeaves = strings.Split(`.;.a;.b;.c;.a.b;.b.a;.a.a.c;."a";.["b"];.a?;.a.b?;.[]?;.a[];.a[0];.a[1:];.[""];..;1;2;"a";"b";null;false;empty;not;type;`+
		`length;keys;objects;strings;values;arrays;numbers;tojson;tostring;@json;@base64;add;has("a");{a};{"b"};{$event};{$x};$event;$event.a;$event.a.b;$event["b"]?;$x;$x.a;$x.b.c;error`, ";")
	jqNodes = []string{
		`§ | §`, `§ | §`, `§ | §`, `§, §`, `§ // §`, `§ and §`, `§ or §`, `§ == §`, `§ < §`, `§ + §`, `§ * §`, `§ - §`, `§ / §`, `-§`,
		`§.a`, `§.b?`, `§[]`, `§?`, `.[§]`, `.a[§]`, `.a[§]?`, `$event[§]`, `$event.a[§]?`, `$event.b[§:§]`, `."\(§)"`, `[§]`, `{a: §}`, `{(§): §}`, `{"\(§)"}`, `{$x: §}`,
		`"x\(§)"`, `"\("\(§)")"`, `@json "\(§)"`, `if § then § end`, `if § then § elif § then § else § end`, `try § catch §`, `select(§)`, `map(§)`,
		`§ as $x | §`, `§ as $event | §`, `§ as {a: $x} | §`, `§ as {$event} | §`, `§ as {(§): $x} | §`, `§ as [$x] ?// $x | §`,
		`reduce § as $x (§; §)`, `foreach § as $x (§; §; §)`, `def f: §; § | f`, `def f($event): §; f(§)`, `def select(f): .c | f; select(§)`,
		`label $out | §, break $out`, `first(§)`, `last(§)`, `limit(§; §)`, `isempty(§)`, `IN(§; §)`, `any(§; §)`, `all(§; §)`, `error(§)`, `has(§)`,
		`.a = §`, `.[§] = §`, `(.a, .[§]) |= §`, `.a *= §`, `.[§] -= §`, `.b /= §`, `.c //= §`, `setpath([§]; §)`,
		`del(.[]? | select(§))`, `del(limit(§; .[]))`, `pick(.a, .[§])`, `[path(if § then .a else getpath([§]) end)]`,
		`del(.a) | §`, `§ | del(.a.b, .c)`, `del(.b.a[0], .[§])`, `.a.b = §`, `.b.c |= §`, `§ + {c: §}`, `{a: §, b}`,
		`join(§)`, `split(§)`, `contains(§)`, `index(§)`, `test(§)`, `gsub(§; §)`,
	}
	jsonLeaves = []string{`null`, `true`, `false`, `0`, `1`, `-2.50`, `1e1`, `"a"`, `"b"`, `""`, `"\"}\\"`, `"\u0061\n\/"`, `"é\ud83d\ude00\ud800x"`, `{}`, `[ ]`}
	jsonNodes  = []string{
		`{"a":§,"b":§,"c":§}`, `{ "b" : § ,` + "\r\n" + ` "a" : § }`, `{"a":§,"z":§,"a":§}`, `{"\u0061":§,"":§}`,
		`{"b":§,"\u0062":§,"a.b":§}`, `{"a\"":§,"A":§,"\ud800\u0061":§}`, `[§,§]`,
	}
)

func generate(random *rand.Rand, depth int, leaves, nodes []string, open, closing string) string {
	if depth == 0 || random.IntN(6) == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	text := nodes[random.IntN(len(nodes))]
	for strings.Contains(text, "§") {
		text = strings.Replace(text, "§", open+generate(random, depth-1, leaves, nodes, open, closing)+closing, 1)
	}
	return text
}

func plainGojq(t *testing.T, text, body, event string) (results []string) {
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		return value
	}
	query, err := gojq.Parse(text)
	require.NoError(t, err)
	code, err := gojq.Compile(query, gojq.WithVariables([]string{eventVariable}))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // Plain gojq has no limits of its own.
	defer cancel()
	for outputs := code.RunWithContext(ctx, decode(body), decode(event)); ; {
		output, more := outputs.Next()
		if err, failed := output.(error); failed {
			return append(results, describe(err).Error())
		} else if !more {
			return results
		}
		encoded, err := gojq.Marshal(output)
		require.NoError(t, err)
		results = append(results, string(encoded))
	}
}

func TestPartialDecodingAndGuardsChangeNoResult(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	narrowed, passing := 0, 0
	for range 1000 {
		body, event := generate(random, 3, jsonLeaves, jsonNodes, "", ""), generate(random, 2, jsonLeaves, jsonNodes, "", "")
		in := input(body)
		in.Event = func(part *selection) any {
			value, err := document(event).Select(part)
			require.NoError(t, err)
			return value
		}
		for range 5 { // Rules take turns on one document.
			text := ".b? as $x | " + generate(random, 1+random.IntN(3), jqLeaves, jqNodes, "(", ")")
			program := compile(t, text)
			want := plainGojq(t, text, body, event)
			for _, parts := range []*selection{program.inputToEncode, program.input} {
				var got []string
				if err := program.each(t.Context(), in, parts, func(output any) error {
					got = append(got, string(Marshal(output)))
					return nil
				}); err != nil {
					got = append(got, err.Error())
				}
				require.Equal(t, want, got, "%s\non %s\nwith $event %s", text, body, event)
			}
			if hasRest(program.inputToEncode) {
				passing++
			}
			if !program.input.Whole {
				narrowed++
			}
			if random.IntN(2) == 0 {
				in.Payload = document(body)
			}
		}
	}
	assert.Greater(t, narrowed, 1000)
	assert.Greater(t, passing, 500)
}
