package history

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"relay/internal/rules"
	"relay/internal/shell"
	"relay/internal/webhook"
)

// A call is an HTTP request, spelled for a shell.
type call struct {
	method  string
	url     shell.Word
	header  map[string][]shell.Word
	options shell.Command
	body    []byte
	// masked says that [hidden] stands for a value, and bodyHidden that the body has such.
	masked, bodyHidden bool
	// blanks counts the hidden values that have become variables.
	blanks int
}

var (
	hidden          = regexp.MustCompile(regexp.QuoteMeta(webhook.Hidden) + `|` + url.PathEscape(webhook.Hidden))
	hiddenOrSetting = regexp.MustCompile(hidden.String() + `|\$\{(\w+)\}|\$\{file:[^{}]*\}`)
	bodyFile        = shell.Variable("BODY_FILE", "a file with the whole body, of which some values are redacted")
)

// fillIn quotes text, with a variable for each hidden value and, in an address, for each reference of the rules file.
func (c *call) fillIn(text string, address bool) (word shell.Word) {
	var blanks [][]int
	if address {
		blanks = hiddenOrSetting.FindAllStringSubmatchIndex(text, -1)
	} else if c.masked {
		blanks = hidden.FindAllStringIndex(text, -1)
	}
	done := 0
	for _, at := range blanks {
		word += shell.Quote(text[done:at[0]])
		if address && at[2] >= 0 {
			word += shell.Variable(text[at[2]:at[3]], "as in the rules file")
		} else {
			c.blanks++
			word += shell.Variable(fmt.Sprint("HIDDEN_", c.blanks), "the hidden value after "+cmp.Or(text[max(done, at[0]-30):at[0]], "the start"))
		}
		done = at[1]
	}
	return word + shell.Quote(text[done:])
}

// pathOf returns what followed the source's own URL.
func (c *call) pathOf(head *webhook.Request) shell.Word {
	if head.Query == "" {
		return c.fillIn(head.Path, false)
	}
	return c.fillIn(head.Path+"?"+head.Query, false)
}

func (c *call) setHeader(name string, values []string) {
	if c.header == nil {
		c.header = map[string][]shell.Word{}
	}
	for _, value := range values {
		word := shell.Quote(value)
		if c.masked && hidden.MatchString(value) {
			word = headerVariable(name, "the value of "+name+", which is hidden")
		}
		c.header[name] = append(c.header[name], word)
	}
}

func headerVariable(name, hint string) shell.Word {
	return shell.Variable("HEADER_"+strings.ToUpper(name), hint)
}

func (c *call) addHeaders(command *shell.Command, empty string) {
	for _, name := range slices.Sorted(maps.Keys(c.header)) {
		for _, value := range c.header[name] {
			separator := ": "
			if value == "" {
				separator = empty
			}
			command.Add("--header", shell.Join(shell.Quote(name+separator), value))
		}
	}
}

func (c *call) curl() string {
	command := append(shell.Command{"curl --globoff --path-as-is"}, c.options...)
	if c.method == http.MethodHead {
		command.Add("--head", "") // or curl would wait for a body
	} else {
		command.Add("--request", shell.Quote(c.method))
	}
	command.Add("--url", shell.Join(c.url))
	// To curl, "Name;" is an empty header, and "Name:" takes away one of its own.
	c.addHeaders(&command, ";")
	if c.header["Content-Type"] == nil {
		command.Add("--header", "'Content-Type:'")
	}
	switch {
	case c.bodyHidden:
		command.Add("--data-binary", "@"+bodyFile)
	case len(c.body) > 0:
		command.Add("--data-binary", "@-")
		return command.WithInput(c.body)
	}
	return command.String()
}

// relaySend leaves out the removed credentials, which `relay send` makes from the rules file.
func (c *call) relaySend(source *rules.Source, head *webhook.Request) string {
	maps.DeleteFunc(c.header, func(name string, _ []shell.Word) bool { return hidden.MatchString(head.Header.Get(name)) })
	command := shell.Command{"relay send " + string(shell.Quote(source.Name))}
	if head.Method != http.MethodPost {
		command.Add("--method", shell.Quote(head.Method))
	}
	if path := c.pathOf(head); path != "" {
		command.Add("--path", shell.Join(path))
	}
	c.addHeaders(&command, ":")
	if c.bodyHidden {
		command.Add("", bodyFile)
		return command.String()
	}
	command.Add("-", "")
	return command.WithInput(c.body)
}
