package docs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

func manualPage(t *testing.T, path string) page {
	return readPage(t, filepath.Join(testenv.Root(), path))
}

// withService returns a terminal whose port 3000, and every other host, is a service that accepts everything.
func withService(t *testing.T) (*terminal, *relaytest.Service) {
	service := relaytest.NewService(t)
	return newTerminal(t, strings.TrimPrefix(service.URL, "http://127.0.0.1:"), service.URL), service
}

func TestQuickStart(t *testing.T) {
	t.Parallel()
	term, service := withService(t)
	_, section, _ := strings.Cut(string(manualPage(t, "README.md")), "## Quick start")
	term.follow(page(section))
	require.Contains(t, string(service.Await(1)[0].Body), `"id":"evt_1"`)
	require.NotContains(t, term.log(), `"WARN"`)
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	newTerminal(t, fmt.Sprint(testnet.StablePort(t)), "http://"+testnet.RefusingAddress(t)).follow(manualPage(t, "docs/tutorial.md"))
}

// The guides that are not listed start a relay of their own, or need root or another host. Their commands are
// only parsed, except that test/e2e follows the runbook and the guide to a custom sender.
var followedGuides = []string{
	"add-a-provider", "alerting", "backup", "erasing", "investigating", "ordering", "pull", "receivers", "teams", "testing-rules", "writing-rules",
}

var variable = regexp.MustCompile(`\$\{([A-Z_]+)\}`)

// Each guide starts where the tutorial ends: with its rules, and two delivered events.
func TestGuides(t *testing.T) {
	t.Parallel()
	tutorial := manualPage(t, "docs/tutorial.md").fences()
	rules := tutorial[slices.IndexFunc(tutorial, func(b block) bool { return b.file() == "rules.yaml" })].text
	for _, name := range followedGuides {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			guide := manualPage(t, filepath.Join("docs", "guides", name+".md"))
			term, service := withService(t)
			for _, found := range variable.FindAllStringSubmatch(rules+string(guide), -1) {
				value := "whsec_" + strings.Repeat("c2VjcmV0", 4)
				if strings.HasSuffix(found[1], "_URL") {
					value = service.URL
				}
				term.env = append(term.env, found[1]+"="+value)
			}
			term.save("rules.yaml", term.addresses.Replace(rules))
			term.run("relay serve 2>relay.log &\nrelay send stripe\nrelay send stripe --id evt_2\n", "")
			service.Await(2)
			term.follow(guide)
		})
	}
}
