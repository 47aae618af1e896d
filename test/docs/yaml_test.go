package docs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"relay/internal/rules"
)

// Every YAML block is a whole rules file, or a file of rule tests that [terminal.follow] saves. A file that the reader is
// to save or that the README shows draws no warning.
func TestYAMLLoads(t *testing.T) {
	eachPage(t, func(t *testing.T, path string, p page) {
		for _, b := range p.fences() {
			switch {
			case b.language != "yaml":
			case strings.Contains(b.text, "\ntests:"):
				assert.NotEmpty(t, b.file(), "a rule test must start with its file's name, so that its page runs it")
			default:
				set, err := rules.Parse("rules.yaml", []byte(b.text), rules.Options{NoSecrets: true})
				if assert.NoError(t, err, b.text) && (b.file() == "rules.yaml" || strings.HasSuffix(path, "README.md")) {
					assert.Empty(t, set.Warnings, b.text)
				}
			}
		}
	})
}
