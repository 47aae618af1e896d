package dashboard

import (
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"strings"
	"time"

	"relay/internal/history"
	"relay/internal/rules"
	"relay/internal/service"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

var functions = template.FuncMap{
	"link":        link,
	"show":        func(id string) string { return link("/show", "id", id) },
	"source":      sourcePath,
	"destination": destinationPath,
	"isCatch":     service.IsCatch,
	"static":      func() string { return staticPath },
	"number":      humanize.Comma,
	"count":       count,
	"bytes":       func(size int64) string { return humanize.Bytes(uint64(size)) },
	"int64":       func(n int) int64 { return int64(n) },
	"stamp":       func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	"join":        strings.Join,
	"trimPrefix":  strings.TrimPrefix,
	"isJSON":      func(text string) bool { return json.Valid([]byte(text)) },
	"span":        span,
	"took":        took,
	"jobTitle":    jobTitle,
	"periods":     func() []history.Period { return history.Periods },
	"lower":       strings.ToLower,
	"plain":       withoutCommand,
	"retry":       regexp.MustCompile(`\(retry \d+ of \d+\)$`).FindString,
	// A job's summary is spelled as a command.
	"summary": strings.NewReplacer("replay --rejected", "verify again", " --current-rules", " by today's rules", " --new-key", " under a new key", " --as-new", " as a new event",
		" --include-delivered", ", delivered ones too", " --reason …", " · one cause", " --", " · ").Replace,
}

func sourcePath(name string) string {
	if service.IsCatch(name) || name == rules.AlertSource {
		return link("/requests", "source", name)
	}
	return "/sources/" + url.PathEscape(name)
}

func destinationPath(name string) string { return "/destinations/" + url.PathEscape(name) }

// commandHint is the end of a text that is shared with the commands, where it names a flag or a command.
var commandHint = regexp.MustCompile(`( \([^()]*see --[a-z-]+\)|, (then|or): relay [\w -]+|: see 'relay [a-z -]+')$`)

// withoutCommand is for pages, which have a button in place of the command.
func withoutCommand(text string) string {
	return withoutCommandSentences(commandHint.ReplaceAllString(text, ""))
}

// commandSentence is a sentence that is a command, or that ends in a colon and a command.
var commandSentence = regexp.MustCompile(`(^|[^.]*: )relay [a-z]+( \S+)*?(\.( |$)|$)`)

func withoutCommandSentences(text string) string {
	return strings.TrimSpace(commandSentence.ReplaceAllString(text, " "))
}

// count spells a number with its noun, as in "1,200 deliveries".
func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

func took(attempt history.Attempt) string {
	return span(time.Duration(attempt.DurationMS * float64(time.Millisecond)))
}

// span spells a duration in its largest unit.
func span(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return humanize.FtoaWithDigits(d.Seconds()*1000, 1) + " ms"
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), " ms")
	case d < time.Minute:
		return humanize.Ftoa(d.Round(time.Second/10).Seconds()) + " s"
	case d < time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}
