package payload

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDecodeAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`0`, `-1.10e+3`, `""`, `"\\"`, `"a\"b\\"`, `"\ud83d\ude00\ud83d"`, "\"\xff\"", `[]`, `{}`, `null`,
		"{ \"a\" :\t[ 1 , true,false\r\n, null, {\"\":[[]]} ],\"a,:\":\"}\", \"b\":1, \"\\u0062\":9007199254740993 }",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) || CheckLimits(string(text)) != nil {
			return
		}
		var want any
		decoder := json.NewDecoder(bytes.NewReader(repair(text)))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&want))
		got, err := parseJSON(text).Select(Everything)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
