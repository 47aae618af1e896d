package rules_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

const shopSource = "sources: {shop: {verify: none, id: hash, type: .type}}\n"

func ruleNamed(name string) string {
	return fmt.Sprintf("rules:\n- {name: %s, source: shop, to: 'http://service'}\n", name)
}

func writeFolder(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		writeFile(t, filepath.Join(dir, name), content)
	}
	return dir
}

func namesOf(set *rules.Set) (names []string) {
	for _, rule := range set.Rules {
		names = append(names, rule.Name)
	}
	return names
}

func TestAFolderMakesOneSet(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"a.yaml":       "rules: [{name: a, source: shop, to: shared}]",
		"b.YML":        "\ufeff" + strings.ReplaceAll(ruleNamed("b"), "\n", "\r\n"),
		"c.Yaml":       ruleNamed("c"),
		"z.yml":        shopSource + "destinations: {shared: {url: '${file:secrets/url}'}}",
		"secrets/url":  "http://shared\n",
		"cases.yaml":   "rules: .\ntests: []",
		"a.test.yaml":  "tests: [ broken",
		"b.TEST.yml":   "",
		"tests/a.yaml": "tests: []",
	}
	for _, ignored := range []string{".a.yaml", "._a.yaml", ".#a.yaml", "#a.yaml#", "~$a.yaml", "a.yaml~", "a.yaml.swp", "a.yaml.dpkg-old", "README.md", "..2027/a.yaml"} {
		files[ignored] = ruleNamed("ignored")
	}
	set, err := rules.Load(writeFolder(t, files), rules.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, namesOf(set))
	assert.Equal(t, "shared", set.Destinations["shared"].URL.Host)
	assert.Equal(t, "1 source, 3 destinations, 3 rules, in 4 files", set.Summary())
	assert.Empty(t, set.Warnings)

	elsewhere, err := rules.Load(writeFolder(t, files), rules.Options{})
	require.NoError(t, err)
	assert.Equal(t, set.Hash, elsewhere.Hash)
	files["c.Yaml"] = ruleNamed("d")
	edited, err := rules.Load(writeFolder(t, files), rules.Options{})
	require.NoError(t, err)
	assert.NotEqual(t, set.Hash, edited.Hash)
}

func TestProblemsInAFolderNameTheirFiles(t *testing.T) {
	t.Parallel()
	const token = "sources: {%s: {id: hash, token: 0123456789abcdef}}"
	for want, files := range map[string]map[string]string{
		`b.yaml:2:10: the name "R" is used on line 3 of a.yaml already; rename one`:    {"a.yaml": shopSource + ruleNamed("r"), "b.yaml": ruleNamed("R")},
		`b.yaml:1:11: the name "shop" is used on line 1 of a.yaml already; rename one`: {"a.yaml": shopSource, "b.yaml": shopSource},
		"b.yaml:1:32: the source on line 1 of a.yaml has the same token; give each its own": {
			"a.yaml": fmt.Sprintf(token, "a"), "b.yaml": fmt.Sprintf(token, "b"),
		},
		"a.yaml:3:10: a rule that goes to a URL gives its name to that destination, but line 1 of b.yaml has a destination of this name; rename one": {
			"a.yaml": shopSource + ruleNamed("r"), "b.yaml": "destinations: {r: {url: 'http://a'}}",
		},
		"b.yaml:1:1: the file is empty": {"a.yaml": ruleNamed("r"), "b.yaml": ""},
		"a.test.yaml:1:1: the file holds rules, but a name with .test before its extension is for rule tests; rename it": {"a.test.yaml": shopSource},
		`a.yaml:2:1: unknown key "tests"; use one of: destinations, rules, sources`:                                      {"a.yaml": shopSource + "tests: []"},
		"the folder DIR has no rules; add a .yaml file, or write one with relay init":                                    {"a.test.yaml": "tests: []"},
		"the folder DIR has no rules; move their .yaml files into it, since its subfolders are not read":                 {"team/a.yaml": shopSource},
	} {
		dir := writeFolder(t, files)
		_, err := rules.Load(dir, rules.Options{})
		require.Error(t, err, want)
		assert.Equal(t, want, strings.NewReplacer(dir+"/", "", dir, "DIR").Replace(err.Error()))
	}
}

func TestWarningsInAFolderNameTheirFiles(t *testing.T) {
	t.Parallel()
	dir := writeFolder(t, map[string]string{"a.yaml": shopSource, "b.yaml": "{}", "team/c.yaml": ruleNamed("c")})
	set, err := rules.Load(dir, rules.Options{})
	require.NoError(t, err)
	require.Len(t, set.Warnings, 2)
	assert.Contains(t, set.Warnings[0].String(), "/a.yaml:1:11: no rule takes events from shop")
	assert.Contains(t, set.Warnings[1].String(), "/team/c.yaml:1:1: rules in a subfolder are not loaded")
}

func TestAFolderWithAnUnreadableFileDoesNotLoad(t *testing.T) {
	t.Parallel()
	dir := writeFolder(t, map[string]string{"a.yaml": shopSource})
	odd := filepath.Join(dir, "b.yaml")
	require.NoError(t, os.Symlink("nowhere", odd))
	_, err := rules.Load(dir, rules.Options{})
	assert.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.Remove(odd))
	require.NoError(t, syscall.Mkfifo(odd, 0o600))
	_, err = rules.Load(dir, rules.Options{})
	assert.ErrorContains(t, err, "b.yaml is not a regular file")
}

func TestFilesShareTheLimitOnAliases(t *testing.T) {
	t.Parallel()
	// Each file stands for 80 MiB, which is within the limit of one.
	text := "x-a: &a " + strings.Repeat("a", 1<<20) + "\nrules: [{events: [" + strings.Repeat("*a, ", 80) + "]}]"
	_, err := rules.ParseFiles([]rules.File{{Name: "a", Content: []byte(text)}, {Name: "b", Content: []byte(text)}, {Name: "c", Content: []byte(text)}}, rules.Options{})
	var problems yamlfile.Problems
	require.ErrorAs(t, err, &problems)
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0].String(), "b:1:1: the file is too large")
}

func TestAStarTakesEverySourceButAlerts(t *testing.T) {
	t.Parallel()
	set := mustParse(t, `
sources: {a: {verify: none, id: hash, type: .type}, b: {verify: none, id: hash}}
rules:
  - {name: paid, source: "*", events: paid, to: "http://x"}
  - {name: own, source: a, to: "http://x"}
  - {name: all, source: "*", to: "http://x"}
  - {name: alerts-too, source: [relay, "*"], to: "http://x"}
`)
	assert.Empty(t, set.Warnings)
	for source, want := range map[string][]string{
		"a": {"paid", "own", "all", "alerts-too"}, "b": {"all", "alerts-too"}, "relay": {"alerts-too"}, "removed": nil,
	} {
		req := &webhook.Request{Source: source, Method: http.MethodPost, Header: http.Header{}, Body: []byte(`{"type": "paid"}`)}
		body, err := payload.Of(req)
		require.NoError(t, err)
		event := set.Plan(t.Context(), req, body)[0].Event
		restored, err := rules.Restore(set.Conditions(), source)
		require.NoError(t, err)
		for _, set := range []*rules.Set{set, restored} {
			var got []string
			for _, delivery := range set.Replan(t.Context(), req, body, event) {
				got = append(got, delivery.Rule)
			}
			assert.Equal(t, want, got, source)
		}
	}
	written, err := set.Rule("all").YAML("http://x")
	require.NoError(t, err)
	assert.True(t, mustParse(t, shopSource+"rules:\n"+written).Rule("all").AllSources, written)

	_, err = rules.Parse("f", []byte(shopSource+`rules: [{name: r, source: ["*", shop], to: "http://x"}]`), rules.Options{})
	assert.ErrorContains(t, err, "only relay may be listed beside it")
	_, err = rules.Parse("f", []byte(`rules: [{name: r, source: "*", to: "http://x"}]`), rules.Options{})
	assert.ErrorContains(t, err, "and there is none")
}

func TestEveryAlertIsAKnownType(t *testing.T) {
	t.Parallel()
	assert.Empty(t, mustParse(t, `rules: [{name: r, source: relay, events: [destination.degraded, destination.backlog], to: "http://x"}]`).Warnings)
}

// BenchmarkLoadFolder gives each rule a file and a source, and has every other rule take all sources.
func BenchmarkLoadFolder(b *testing.B) {
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			files := map[string]string{}
			for i := range count {
				source := []string{fmt.Sprint("s", i), "*"}[i%2]
				files[fmt.Sprint(i, ".yaml")] = fmt.Sprintf(`
sources: {s%[1]d: {provider: github, secret: secret-%[1]d, forward_headers: [X-A]}}
rules: [{name: r%[1]d, source: %[2]q, events: e%[1]d, when: .n == %[1]d, to: "http://service"}]`, i, source)
			}
			dir := writeFolder(b, files)
			for b.Loop() {
				_, err := rules.Load(dir, rules.Options{})
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/rule")
		})
	}
}
