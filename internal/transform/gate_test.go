package transform

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/payload"
)

func TestAGateNeverChangesAVerdict(t *testing.T) {
	t.Parallel()
	gated := map[string]bool{
		`.a == "x"`: true, `.a == "y"`: true, `.a.b == "x" and .n > 1`: true, `.a == "x" and error("late") and true`: true,
		`.n == 2`: true, `.n == 2.0`: true, `.n == 9007199254740993`: true, `."a"["b"] == "x"`: true,
		`.a == "x" or .n == 2`: false, `.a == "x" | not`: false, `.a[] == "x"`: false, `.a? == "x"`: false, `.a == "\(.n)"`: false,
		`.a != "x"`: false, `.a == "x", true`: false, `.a == "x" // true`: false, `.n == 1 + 1`: false, `.n == .5`: false, `.a == "xy"[:1]`: false,
	}
	in := &Input{}
	for _, body := range []string{
		`{"a":"x","n":2}`, `{"a":"y","n":2e0}`, `{"a":{"b":"x"},"n":9007199254740992}`, `{"a":["y","x"],"n":9007199254740993}`, `{"n":"2"}`, `[]`, `null`,
	} {
		in.Payload = payload.FromJSON([]byte(body))
		for text, hasGate := range gated {
			program, err := Compile(text)
			require.NoError(t, err)
			require.Equal(t, hasGate, program.gate != nil, text)
			want, _, wantErr := program.Judge(t.Context(), in)
			got, gotErr := program.Matches(t.Context(), in)
			require.Equal(t, fmt.Sprint(want, wantErr), fmt.Sprint(got, gotErr), "%s on %s", text, body)
		}
	}
}
