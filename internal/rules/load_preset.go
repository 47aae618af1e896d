package rules

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"relay/internal/provider"
	"relay/internal/transform"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// hashJQ is what the words hash and payload stand for.
const hashJQ = "$event.hash"

// override applies a source's settings to its preset. A preset's own file is loaded the same way, onto an empty preset.
func (l *loader) override(preset provider.Preset, spec sourceSpec) provider.Preset {
	if spec.Verify.Given() {
		preset = preset.WithSchemes(l.schemes(spec.Verify))
	}
	if spec.Topics.Given() {
		preset.Topics = l.topics(spec.Topics)
	}
	if spec.Params.Given() {
		params := map[string]string{}
		maps.Copy(params, preset.Params)
		maps.Copy(params, l.expandMap(spec.Params))
		preset.Params = params
	}
	preset.Tolerance = l.tolerance(spec.Tolerance, preset.Tolerance)
	l.overrideEvents(&preset, spec)
	preset.Redact = slices.Concat(preset.Redact, l.redactedPaths(spec.Redact)) // the preset's name credentials, and so stay

	if spec.Methods.Given() {
		preset.Methods = nil
		for _, text := range l.nonEmpty(spec.Methods) {
			preset.Methods = append(preset.Methods, strings.ToUpper(l.choice(text, "post", "put", "patch", "get", "delete", "head", "options")))
		}
	}
	if spec.Handshake.Given() {
		preset.Handshakes = nil
		for _, handshake := range spec.Handshake.Items {
			preset.Handshakes = append(preset.Handshakes, l.handshake(handshake))
		}
	}
	if spec.Reply.Given() {
		preset.Replies = nil
		for _, reply := range spec.Reply.Items {
			preset.Replies = append(preset.Replies, l.reply(reply))
		}
	}
	if spec.NeedsToken.Given() {
		preset.NeedsToken = spec.NeedsToken.Value
	}
	preset.Headers, preset.Spellings = slices.Clip(preset.Headers), slices.Clip(preset.Spellings)
	written := slices.Clone(spec.ForwardHeaders.Items)
	for _, text := range written {
		preset.Headers = append(preset.Headers, l.forwardHeader(text, preset))
	}
	for _, item := range spec.Verify.Items {
		written = append(written, item.Map.Header, item.Map.JWT.Header, item.Map.Timestamp.Word, item.Map.Timestamp.Map.Header)
	}
	for _, text := range written {
		if text.Value != http.CanonicalHeaderKey(text.Value) {
			preset.Spellings = append(preset.Spellings, text.Value)
		}
	}
	return preset
}

// overrideEvents reads how a request becomes events. Overriding a preset's ID, type or split also drops the settings that depend on it.
func (l *loader) overrideEvents(preset *provider.Preset, spec sourceSpec) {
	if spec.ID.Given() {
		preset.ID, preset.Fingerprint = l.eventID(spec), nil
	}
	if spec.Fingerprint.Given() {
		preset.Fingerprint = l.fingerprint(spec.Fingerprint)
	}
	preset.Dedupe = l.duration(spec.Dedupe, preset.Dedupe, maxDuration)
	if spec.Type.Given() {
		preset.Type, preset.TypeParents = l.program(spec.Type).String(), false
	}
	if spec.TypeParents.Given() {
		preset.TypeParents = spec.TypeParents.Value
	}
	if spec.Split.Given() {
		preset.Split, preset.SplitWhen = l.split(spec.Split), ""
	}
	if spec.SplitWhen.Given() {
		if preset.SplitWhen = l.condition(spec.SplitWhen).String(); preset.Split == "" {
			l.Errorf(spec.SplitWhen.At, "split_when needs split")
		}
	}
	if spec.Unwrap.Given() {
		preset.Unwrap = spec.Unwrap.Value
	}
}

const idChoices = "jq such as .event_id, or hash if identical bodies are one event, or none if they are two"

func (l *loader) eventID(spec sourceSpec) string {
	_, isBool := spec.ID.Bool()
	switch word := strings.ToLower(spec.ID.Value); {
	case word == "hash":
		return hashJQ
	case word == "none":
		for _, at := range []yamlfile.At{spec.Dedupe.At, spec.Fingerprint.At} {
			if at.Given() {
				l.Warnf(at, "%s is unused: with id: none, no event is a duplicate", at.Key)
			}
		}
	case isBool || json.Valid([]byte(word)):
		l.Errorf(spec.ID.At, "a constant id would make every event a duplicate of the first; use %s", idChoices)
	default:
		return l.program(spec.ID).String()
	}
	return ""
}

func (l *loader) fingerprint(list texts) (programs []string) {
	for _, text := range l.nonEmpty(list) {
		switch strings.ToLower(text.Value) {
		case "none":
		case "payload", "hash":
			programs = append(programs, hashJQ)
		default:
			programs = append(programs, l.program(text).String())
		}
	}
	return programs
}

func (l *loader) split(text yamlfile.Text) string {
	split, isBool := text.Bool()
	if !isBool {
		return l.program(text).String()
	}
	if split {
		l.Errorf(text.At, "split is false, or jq that gives each event, such as '.[]'")
	}
	return ""
}

func (l *loader) redactedPaths(list texts) (paths []string) {
	for _, text := range list.Items {
		if _, err := transform.NewRedactor(text.Value); err != nil {
			l.jqError(text, err)
			continue
		}
		paths = append(paths, text.Value)
	}
	return paths
}

// The region becomes part of a host's name, so it has the form of one: s3-eu-west-1 would lead to a bucket.
var topicARN = regexp.MustCompile(`^arn:aws[a-z-]*:sns:[a-z]{2,4}(-[a-z]+)+-\d+:\d{12}:[\w.-]+$`)

func (l *loader) topics(list texts) (topics []string) {
	for _, text := range l.nonEmpty(list) {
		topic := l.expand(text)
		if topic.known && !topicARN.MatchString(topic.text) {
			l.Errorf(text.At, "a topic is a whole ARN, such as arn:aws:sns:eu-west-1:111122223333:bounces")
		}
		topics = append(topics, topic.text)
	}
	return topics
}

// forwardHeader refuses a name under which nothing could ever be forwarded.
func (l *loader) forwardHeader(text yamlfile.Text, preset provider.Preset) string {
	header := l.headerName(text)
	probe := &webhook.Request{Header: http.Header{header: {""}}}
	if p, err := provider.New(preset, nil); err == nil {
		p.RemoveCredentials(probe)
	}
	switch {
	case probe.Header[header] == nil:
		l.Errorf(text.At, "%s is a credential, or is named like one, and is removed on arrival; if the service needs it, set it in the destination's headers", header)
	case header == "*" || strings.Contains(strings.TrimSuffix(header, "*"), "*"):
		l.Errorf(text.At, "a pattern is the start of a name and one final *, such as Ce-*")
	case isRelayHeader(header):
		l.Errorf(text.At, "the relay sets %s itself; remove it, or copy it to another name with a rule's request", header)
	case webhook.IsDestinationHeader(header):
		l.Errorf(text.At, "%s belongs to the sender's connection, and never travels; remove it", header)
	}
	return header
}
