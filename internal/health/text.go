package health

import (
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// sentences joins the parts that are not empty, each with a full stop.
func sentences(parts ...string) string {
	var text []string
	for _, part := range parts {
		if part = strings.TrimSuffix(strings.TrimSpace(part), "."); part != "" {
			text = append(text, part+".")
		}
	}
	return strings.Join(text, " ")
}

// labelled returns "label: text", or "" if there is no text.
func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + ": " + text
}

// count spells a number with its noun, as in "2,500 deliveries".
func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

func waiting(n int64) string {
	switch n {
	case 0:
		return "Nothing waits"
	case 1:
		return "1 delivery waits"
	}
	return count(n, "delivery") + " wait"
}
