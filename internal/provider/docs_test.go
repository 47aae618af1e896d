package provider_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/provider"
)

var update = flag.Bool("update", false, "rewrite the presets in docs/providers.md")

func TestDocsListThePresets(t *testing.T) {
	t.Parallel()
	const page = "../../docs/providers.md"
	const marker = "<!-- The rest is generated: go test ./internal/provider -run Docs -update -->\n"
	current, err := os.ReadFile(page)
	require.NoError(t, err)
	intro, _, found := strings.Cut(string(current), marker)
	require.True(t, found)

	var links []string
	var sections strings.Builder
	for _, name := range provider.Names() {
		d, err := provider.Describe(lookup(t, name))
		require.NoError(t, err)
		links = append(links, fmt.Sprintf("[%s](#%[1]s)", name))
		fmt.Fprintf(&sections, "\n### %s\n\n**%s.** %s\n\n```text\n%s```\n", name, d.Title, d.Setup, d.Facts())
	}
	want := intro + marker + "\n" + strings.Join(links, ", ") + ".\n" + sections.String()
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(current), "run this test with -update")
}
