// Package docs holds the manual against the product: its commands, its YAML and its links.
package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

// block is a piece of fenced code, without the indent of a list item.
type block struct {
	language, text string
	// notRun says that a comment before it excuses it, and adjacent that no sentence parts it from the block before.
	notRun, adjacent bool
}

var (
	notRunComment = regexp.MustCompile(`<!-- not run: .+ -->\n\z`)
	fileComment   = regexp.MustCompile(`\A# ([\w/.-]+\.\w+)\n`)
)

// file returns the name under which the reader is to save the block, or "".
func (b block) file() string {
	if found := fileComment.FindStringSubmatch(b.text); found != nil {
		return found[1]
	}
	return ""
}

func (p page) fences() (blocks []block) {
	between := fence.Split(string(p), -1)
	for i, found := range fence.FindAllStringSubmatch(string(p), -1) {
		blocks = append(blocks, block{
			language: found[2], text: strings.ReplaceAll("\n"+found[3], "\n"+found[1], "\n")[1:],
			notRun: notRunComment.MatchString(between[i]), adjacent: strings.TrimSpace(between[i]) == "",
		})
	}
	return blocks
}

// blocks returns the text of the blocks in a language.
func (p page) blocks(language string) (texts []string) {
	for _, b := range p.fences() {
		if b.language == language {
			texts = append(texts, b.text)
		}
	}
	return texts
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

func TestTheIndexListsEveryPage(t *testing.T) {
	docs := filepath.Join(testenv.Root(), "docs") + "/"
	index := string(readPage(t, docs+"README.md"))
	eachPage(t, func(t *testing.T, path string, _ page) {
		if name, inManual := strings.CutPrefix(path, docs); inManual && name != "README.md" {
			assert.True(t, strings.Contains(index, "]("+name+")"), "docs/README.md has no link to %s", name)
		}
	})
}

// pageName finds a page as the code names it, or as the packages install it.
var pageName = regexp.MustCompile(`(?:^|[\s"(]|\.\./)docs/([\w/-]+\.md)|/usr/share/doc/relay/([\w/-]+\.md)`)

func TestPagesThatOtherFilesNameExist(t *testing.T) {
	t.Parallel()
	root := os.DirFS(testenv.Root())
	require.NoError(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "testdata", "bin", "dist"}, entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		text, err := fs.ReadFile(root, path)
		for _, found := range pageName.FindAllStringSubmatch(string(text), -1) {
			assert.FileExists(t, filepath.Join(testenv.Root(), "docs", found[1]+found[2]), "named in %s", path)
		}
		return err
	}))
}
