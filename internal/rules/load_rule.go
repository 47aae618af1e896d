package rules

import (
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"relay/internal/backoff"
	"relay/internal/yamlfile"
)

const maxRetries = 10_000

// rule also returns the rule's own destination, if it is sent to a URL.
func (l *loader) rule(spec ruleSpec) (*Rule, *Destination) {
	if spec.Name.Given() {
		l.name(spec.Name, l.ruleNames)
	}
	for key, at := range map[string]yamlfile.At{"name": spec.Name.At, "source": spec.Source.At, "to": spec.To.At} {
		if !at.Given() {
			l.Errorf(spec.At, "the rule needs the key %q", key)
		}
	}
	r := &Rule{
		Name:      spec.Name.Value,
		When:      l.condition(spec.When),
		Transform: l.program(spec.Transform),
		Request:   l.program(spec.Request),
		Order:     l.order(spec.Order),
		Retry:     l.schedule(spec),
	}
	l.ruleSources(r, l.nonEmpty(spec.Source))
	l.events(r, spec.Events)
	l.body(r, spec)

	to := l.nonEmpty(spec.To)
	i := slices.IndexFunc(to, func(text yamlfile.Text) bool { return strings.ContainsAny(text.Value, "/:$") })
	if i < 0 {
		r.To = references(l, "destination", to, l.destinations)
		l.checkRequest(r, spec.Request)
		return r, nil
	}
	if len(to) > 1 {
		l.Errorf(to[i].At, "a URL must be a rule's only destination; name it under destinations to use it in a list")
	}
	if other, taken := l.destinationNames[strings.ToLower(r.Name)]; taken {
		l.Errorf(spec.Name.At, "a rule that goes to a URL gives its name to that destination, but %s has a destination of this name; rename one", l.lineOf(other))
	}
	r.To, r.ToURL = []string{r.Name}, true
	return r, l.destination(spec.Name, destinationSpec{URL: to[i]})
}

func (l *loader) ruleSources(r *Rule, list []yamlfile.Text) {
	star := slices.IndexFunc(list, func(text yamlfile.Text) bool { return text.Value == AllSources })
	if star < 0 {
		r.Sources = references(l, "source", list, l.sources)
		return
	}
	// All such rules share one list, which keeps many sources and many rules from multiplying.
	r.AllSources, r.Sources = true, slices.Clip(l.everySource[:len(l.everySource)-1])
	if len(r.Sources) == 0 {
		l.Errorf(list[star].At, "%q stands for every source but %s, and there is none; add one under sources", AllSources, AlertSource)
	}
	for i, text := range list {
		if text.Value == AlertSource {
			r.Sources = slices.Clip(l.everySource)
		} else if i != star {
			l.Errorf(text.At, "%q stands for every source already, so only %s may be listed beside it", AllSources, AlertSource)
		}
	}
	if !l.allTaken {
		l.allTaken = true
		for _, source := range l.sources {
			source.used = true
		}
	}
}

// references checks that each name is declared, and marks it as used.
func references[T any](l *loader, kind string, list []yamlfile.Text, all map[string]*declared[T]) []string {
	var names []string
	listed := map[string]bool{}
	for _, text := range list {
		switch target := all[text.Value]; {
		case target == nil:
			quoted := "" // what is no name may be a URL with a secret
			if namePattern.MatchString(text.Value) {
				quoted = fmt.Sprintf(" %q", text.Value)
			}
			hint := l.Suggest(text.Value, maps.Keys(all))
			if strings.Contains(text.Value, ",") {
				hint = "; write a list as [a, b]"
			}
			l.Errorf(text.At, "unknown %s%s%s", kind, quoted, hint)
		case listed[text.Value]:
			l.Errorf(text.At, "the %s is in this list twice; remove one", kind)
		default:
			target.used, listed[text.Value] = true, true
			names = append(names, text.Value)
		}
	}
	return names
}

func (l *loader) events(r *Rule, list texts) {
	for _, text := range l.nonEmpty(list) {
		r.Events = append(r.Events, l.literal(text))
		if strings.Contains(text.Value, ", ") {
			l.Warnf(text.At, "this is one type with a comma in it; write a list as [a, b]")
		}
		if slices.Equal(r.Sources, []string{AlertSource}) {
			l.warnOfUnknownAlerts(text)
		}
	}
	if r.AllSources {
		return // such a rule is bound to cover sources that it was not written for
	}
	for _, name := range r.Sources {
		if l.sources[name].value.Type == nil && !takes(r.Events, "", false) {
			l.Warnf(list.At, "no event of %s can match, since that source has no type; give it one, such as type: .type", name)
		}
	}
}

func (l *loader) body(r *Rule, spec ruleSpec) {
	switch keep, isBool := spec.IDField.Bool(); {
	case !spec.IDField.Given():
		r.IDField = DefaultIDField
	case keep || spec.IDField.Value == "":
		l.Errorf(spec.IDField.At, "id_field is the name of a key, or false to leave the event ID out")
	case !isBool:
		r.IDField = l.literal(spec.IDField)
	}
	if spec.IDField.Given() && !spec.Transform.Given() {
		l.Warnf(spec.IDField.At, "id_field is unused: only a transform's output gets the event ID")
	}

	if r.ContentType = spec.ContentType.Value; !spec.ContentType.Given() {
		return
	}
	if kind, _, err := mime.ParseMediaType(r.ContentType); err != nil || !strings.Contains(kind, "/") || !httpguts.ValidHeaderFieldValue(r.ContentType) {
		l.Errorf(spec.ContentType.At, "content_type is a media type, such as text/plain or application/x-www-form-urlencoded")
	} else if !spec.Transform.Given() {
		l.Errorf(spec.ContentType.At, "content_type says how to send a transform's output; add one, such as transform: .")
	}
}

func (l *loader) order(spec orderSpec) *Order {
	if !spec.Given() {
		return nil
	}
	if spec.Version.Given() && !spec.Key.Given() {
		l.Errorf(spec.Version.At, `version needs key, or an update of one thing would skip older updates of all others; if that is meant, write key: '"all"'`)
	}
	return &Order{Key: l.program(spec.Key), Version: l.program(spec.Version), Debounce: l.duration(spec.Debounce, 0, 30*day)}
}

func (l *loader) schedule(spec ruleSpec) backoff.Schedule {
	schedule := backoff.Default
	schedule.Retries = l.number(spec.Retries, schedule.Retries, 0, maxRetries)
	if spec.Backoff.Given() {
		schedule.Waits = nil
		for _, wait := range l.nonEmpty(spec.Backoff) {
			schedule.Waits = append(schedule.Waits, l.duration(wait, 0, maxDuration))
		}
		if schedule.Retries == 0 {
			l.Warnf(spec.Backoff.At, "backoff is unused with retries: 0")
		}
	}
	return schedule
}
