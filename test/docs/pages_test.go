// Package docs holds the manual against the product: its commands, its YAML and its links.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestMain(m *testing.M) { relaytest.Main(m) }

// page is the text of a Markdown file.
type page string

var (
	fence    = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
	codeSpan = regexp.MustCompile("`([^`]+)`")
)

func readPage(t *testing.T, path string) page {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return page(text)
}

func eachPage(t *testing.T, test func(t *testing.T, path string, p page)) {
	t.Parallel()
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md"} {
		paths, err := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			t.Run(strings.TrimPrefix(path, testenv.Root()+"/"), func(t *testing.T) { test(t, path, readPage(t, path)) })
		}
	}
}

// blocks returns the fenced code in a language, without the indent of a list item.
func (p page) blocks(language string) (blocks []string) {
	for _, found := range fence.FindAllStringSubmatch(string(p), -1) {
		if found[2] == language {
			blocks = append(blocks, strings.ReplaceAll("\n"+found[3], "\n"+found[1], "\n")[1:])
		}
	}
	return blocks
}

func (p page) prose() string { return fence.ReplaceAllString(string(p), "") }

var (
	link        = regexp.MustCompile(`\]\(([^):]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func (p page) anchors() (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(p.prose(), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	eachPage(t, func(t *testing.T, path string, p page) {
		for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose(), ""), -1) {
			file, anchor, _ := strings.Cut(found[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); assert.NoError(t, err) && anchor != "" {
				assert.Contains(t, readPage(t, target).anchors(), anchor, found[1])
			}
		}
	})
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	t.Parallel()
	readme := string(readPage(t, filepath.Join(testenv.Root(), "README.md")))
	paths, err := filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))
	require.NoError(t, err)
	for _, path := range paths {
		assert.True(t, strings.Contains(readme, "(docs/"+filepath.Base(path)+")"), path)
	}
}
