package rules_test

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"relay/internal/rules"
)

const (
	examplePath   = "../../rules.example.yaml"
	schemaPath    = "../../rules.schema.json"
	referencePath = "../../docs/reference/rules.md"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func validateAgainstSchema(t *testing.T, text []byte) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	require.NoError(t, err)
	var value any
	require.NoError(t, yaml.Load(text, &value))
	return schema.Validate(value)
}

func TestCommittedSchemaIsCurrent(t *testing.T) {
	t.Parallel()
	want, err := json.MarshalIndent(rules.Schema(), "", "  ")
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, bytes.TrimSpace(readFile(t, schemaPath))), "run: go run ./cmd/relay schema > rules.schema.json")
}

func TestSchemaRefusesMistakes(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"rulez: []", withSource("provider: strpie"), withOpenSource("reply: {stauts: 200}"),
		withURL("concurrency: 0"), withDestination(""), withRule("transform: {a: .b}"),
	} {
		assert.Error(t, validateAgainstSchema(t, []byte(text)), text)
	}
}

func TestExampleAndReferenceLoad(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(readFile(t, referencePath), -1)
	require.NotEmpty(t, blocks)
	for _, block := range append(blocks, [][]byte{1: readFile(t, examplePath)}) {
		set, err := rules.Parse("rules.yaml", block[1], rules.Options{NoSecrets: true})
		require.NoError(t, err, "%s", block[1])
		assert.Empty(t, set.Warnings, "%s", block[1])
		assert.NoError(t, validateAgainstSchema(t, block[1]))
	}
}

func TestReferenceNamesEveryKey(t *testing.T) {
	t.Parallel()
	reference := string(readFile(t, referencePath))
	for _, page := range []string{"reference/verifying.md", "guides/recovery.md"} {
		reference += string(readFile(t, "../../docs/"+page))
	}
	var visit func(value any)
	visit = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(item)
			}
		case map[string]any:
			properties, _ := value["properties"].(map[string]any)
			for key := range properties {
				assert.True(t, regexp.MustCompile("[`.]"+key+"`").MatchString(reference), "the manual lacks %s", key)
			}
			for _, item := range value {
				visit(item)
			}
		}
	}
	var schema any
	require.NoError(t, json.Unmarshal(readFile(t, schemaPath), &schema))
	visit(schema)
}
