package transform

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPayloadCannotExhaustTheProcess(t *testing.T) {
	t.Parallel()
	body := fmt.Sprintf(`{"n":500000000,"text":%q,"digits":%q,"list":[%s0],"deep":%q}`,
		strings.Repeat("a.", 1_100_000), strings.Repeat("9", 100_000), strings.Repeat("0,", 20_000), strings.Repeat("[", 9000))
	const tooLarge, tooDeep, index, search = "more than 32 MiB", "nests more than 512", "array index above", "compare too many"
	const copies = `.text as $text | [.list[:100][] | $text]`
	for text, want := range map[string]string{
		`range(.n)`:                          "more than 10000 outputs",
		`"x" * .n`:                           tooLarge,
		`.n * "x"`:                           tooLarge,
		`.text *= .n`:                        tooLarge,
		`.n as $n | [] | .[$n] = 1`:          index,
		`.n as $n | .list[$n] |= 1`:          index,
		`.n as $n | .absent[$n].a += 1`:      index,
		`.n as $n | .list[$n] -= 1`:          index,
		`getpath(["list", .n]) = 1`:          index,
		`setpath(["list", .n]; 1)`:           index,
		`pick(.list[.n])`:                    index,
		`setpath(.deep | split(""); 1)`:      tooDeep,
		`reduce .list[] as $_ (0; [.])`:      tooDeep,
		`.deep | fromjson`:                   tooDeep,
		`.digits | tonumber`:                 "more than 1000 digits",
		`reduce .list[] as $_ (3; . * .)`:    "number that is too large",
		copies:                               tooLarge,
		copies + ` | tojson | length`:        tooLarge,
		copies + ` | "\(.)" | length`:        tooLarge,
		copies + ` | @base64 | length`:       tooLarge,
		copies + ` | add | length`:           tooLarge,
		copies + ` | unique | length`:        tooLarge,
		copies + ` | error`:                  tooLarge,
		`.text as $s | .list | join($s)`:     tooLarge,
		`.text | split(".")`:                 "pieces",
		`.text / ""`:                         "pieces",
		`.text | explode`:                    "pieces",
		`.text | index("a")`:                 "pieces",
		`.list - .list`:                      search,
		`.list as $l | $l | contains($l)`:    search,
		`.text | gsub("a"; "b")`:             "matches too often",
		`.text | [scan("")]`:                 "matches too often",
		`.text | test("(a?){900}b")`:         "too long for this regular expression",
		`.digits as $re | "a" | test($re)`:   "longer than 8192 bytes",
		`.deep[:9] as $re | "a" | test($re)`: "invalid regular expression",
	} {
		_, err := run(t, text, body)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestOutputLimitsAreExact(t *testing.T) {
	t.Parallel()
	for text, fits := range map[string]bool{
		`range(10000)`: true, `range(10001)`: false,
		`"x" * (32 * 1048576 - 2)`: true, `"x" * (32 * 1048576 - 1)`: false,
		`"\u0001" * 6000000`: false, `"x" * 12000000 | ., ., .`: false,
	} {
		err := compile(t, text).Each(t.Context(), input(`null`), func(any) error { return nil })
		assert.Equal(t, fits, err == nil, "%s: %v", text, err)
	}
}

func TestOutputLimitsHoldForWhatIsOnlyPassedOn(t *testing.T) {
	t.Parallel()
	// The payload is as deep as it may be.
	deep := `{"a":` + strings.Repeat("[", 511) + strings.Repeat("]", 511) + `}`
	got, err := run(t, `del(.b)`, deep)
	require.NoError(t, err)
	assert.Equal(t, deep, got)
	_, err = run(t, `{a: {a: {a: .}}}`, deep)
	assert.ErrorContains(t, err, "nests more than 512")

	// Each of these bytes is spelled \u007f in an output.
	_, err = run(t, `(range(100) | null) as $_ | .`, `{"a":"`+strings.Repeat("\x7f", 100_000)+`"}`)
	assert.ErrorContains(t, err, "more than 32 MiB")

	// The outputs that come before and after the change to decoding are each given once.
	text := strings.Repeat("x", 100_000)
	bodies, err := compile(t, `.n[] as $n | .n = $n`).Bodies(t.Context(), input(`{"text":"`+text+`","n":[`+strings.Repeat("1,2,3,", 10)+`4]}`), Format{})
	require.NoError(t, err)
	require.Len(t, bodies, 31)
	for i, n := range strings.Repeat("123", 10) + "4" {
		require.Equal(t, `{"n":`+string(n)+`,"text":"`+text+`"}`, string(bodies[i]), i)
	}
}

func TestTimeLimitCannotBeCaught(t *testing.T) {
	t.Parallel()
	_, err := run(t, `try until(false; .) catch "caught"`, `1`)
	assert.EqualError(t, err, "ran for more than 1s")
}

// The heap is shared, so this test runs alone.
func TestMemoryLimit(t *testing.T) {
	program, in := compile(t, `.text as $text | [range(.n) | $text + "x"]`), input(`{"n":1e9,"text":"`+strings.Repeat("a", 4<<20)+`"}`)
	_, err := program.JSON(t.Context(), in)
	assert.Contains(t, []error{errTooHungry, errTooSlow}, err, "a slow machine meets the time limit first")

	runtime.GC()
	m := meter{leastHeap: heapBytes()}
	kept := make([]byte, 2*MaxMemory)
	assert.Equal(t, errTooHungry, m.checkHeap())
	assert.Zero(t, kept[len(kept)-1])
	assert.NoError(t, m.checkHeap(), "garbage does not count")
}

func TestADeadlineSparesShortPrograms(t *testing.T) {
	t.Parallel()
	in := input(`{"id":1}`)
	in.Budget = &Budget{Deadline: time.Now().Add(time.Millisecond), Wait: time.Hour}
	_, err := compile(t, `until(false; .)`).JSON(t.Context(), in)
	require.ErrorIs(t, err, ErrDeadline)
	require.True(t, in.Budget.Overrun)
	_, err = compile(t, `[.id // $event.hash]`).JSON(t.Context(), in)
	assert.NoError(t, err)
}

func TestTimeOffTheProcessorIsNotTheProgramsFault(t *testing.T) {
	t.Parallel()
	outputs := 0
	err := compile(t, `range(12) | last(range(1000))`).Each(t.Context(), input(`null`), func(any) error {
		time.Sleep(MaxTime / 8)
		outputs++
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, 12, outputs)
}

// The heap is shared, so this test runs alone.
func TestOthersMemoryIsNotTheProgramsFault(t *testing.T) {
	runtime.GC()
	var others []byte
	var outputs []any
	err := compile(t, `range(4) | [last(range(1000)), .][1]`).Each(t.Context(), input(`null`), func(output any) error {
		if outputs = append(outputs, output); len(outputs) == 2 {
			others = make([]byte, 2*MaxMemory)
		}
		time.Sleep(2 * slowAfter)
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []any{0, 1, 2, 3}, outputs)
	assert.Zero(t, others[len(others)-1])
}

// The process's slots are shared, so this test runs alone.
func TestASlowProgramHoldsBackOnlyItself(t *testing.T) {
	crowded := compile(t, `select(.) | last(range(200000))`)
	require.True(t, crowded.slots.TryAcquire(programSlots))
	require.True(t, slowRuns.TryAcquire(programSlots))

	in := input(`true`)
	in.Budget = &Budget{Wait: time.Millisecond}
	_, err := crowded.JSON(t.Context(), in)
	require.ErrorIs(t, err, ErrBusy)
	patient := make(chan error)
	go func() {
		_, err := crowded.JSON(t.Context(), input(`true`))
		patient <- err
	}()
	_, err = crowded.JSON(t.Context(), input(`false`))
	require.NoError(t, err, "a quick run needs no slot")
	_, err = run(t, `last(range(50000))`, `true`)
	require.NoError(t, err)

	crowded.slots.Release(programSlots)
	slowRuns.Release(programSlots)
	require.NoError(t, <-patient)
	require.True(t, slowRuns.TryAcquire(processSlots), "each run gave back its slot")
	slowRuns.Release(processSlots)
}

func TestPatternsFromPayloadsAreNotCachedForEver(t *testing.T) {
	t.Parallel()
	program := compile(t, `. as $pattern | "a" | test($pattern)`)
	for i := range 3 * maxCachedPatterns {
		_, err := program.JSON(t.Context(), input(fmt.Sprintf(`"a%d"`, i)))
		require.NoError(t, err)
		if m, ok := program.machines.Get().(*machine); ok {
			require.LessOrEqual(t, len(m.patterns), maxCachedPatterns)
			program.machines.Put(m)
		}
	}
}
