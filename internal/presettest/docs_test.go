package presettest

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/provider"
)

var update = flag.Bool("update", false, "rewrite the table of presets in docs/reference/providers.md")

func TestDocsListThePresets(t *testing.T) {
	t.Parallel()
	const page = "../../docs/reference/providers.md"
	const marker = "<!-- The rest is generated: go test ./internal/presettest -run TestDocs -update -->\n"
	current, err := os.ReadFile(page)
	require.NoError(t, err)
	intro, _, found := strings.Cut(string(current), marker)
	require.True(t, found)

	want := intro + marker + "\n| Preset | Provider | Proof | Checked against |\n| --- | --- | --- | --- |\n"
	for _, name := range provider.Names() {
		_, d := describe(t, name)
		proofs := slices.Compact(d.Verify)
		proof := strings.Join(proofs[:min(len(proofs), 2)], "; or ")
		want += fmt.Sprintf("| `%s` | [%s](%s) | %s | %s |\n", name, d.Title, d.Facts[0], strings.ReplaceAll(proof, "*", `\*`), d.CheckedAgainst())
	}
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(current), "run this test with -update")
}
