package docs

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/rules"
	"relay/internal/ruletest"
	"relay/internal/testenv"
)

// Every YAML block is a whole rules file, or a file of rule tests.
func TestYAMLLoads(t *testing.T) {
	eachPage(t, func(t *testing.T, _ string, p page) {
		for _, block := range p.blocks("yaml") {
			if strings.Contains(block, "\ntests:") {
				runCases(t, block)
				continue
			}
			_, err := rules.Parse("rules.yaml", []byte(block), rules.Options{NoSecrets: true})
			assert.NoError(t, err, block)
		}
	})
}

func runCases(t *testing.T, block string) {
	file, err := ruletest.Parse(filepath.Join(testenv.Root(), "rules.test.yaml"), []byte(block))
	require.NoError(t, err)
	set, err := rules.Load(file.Rules(), rules.Options{NoSecrets: true})
	require.NoError(t, err)
	results, err := file.Run(t.Context(), set)
	require.NoError(t, err)
	require.NotEmpty(t, results)
	for _, result := range results {
		assert.Empty(t, result.Differences, result.Name)
	}
}
