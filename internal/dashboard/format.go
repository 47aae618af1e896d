package dashboard

import (
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

var functions = template.FuncMap{
	"link":   link,
	"show":   func(id string) string { return link("/show", "id", id) },
	"static": func() string { return staticPath },
	"number": humanize.Comma,
	"count":  count,
	"bytes":  func(size int64) string { return humanize.Bytes(uint64(size)) },
	"int64":  func(n int) int64 { return int64(n) },
	"stamp":  func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	"join":   strings.Join,
	"isJSON": func(text string) bool { return json.Valid([]byte(text)) },
	"menu": func() []string {
		return []string{"Failures", "Events", "Deliveries", "Requests", "Catches", "Playground", "Status"}
	},
	"lower": strings.ToLower,
}

// count spells a number with its noun, as in "1,200 deliveries".
func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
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
