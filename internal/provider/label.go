package provider

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// jqPlace matches jq that reads one header, or one field of the body.
var jqPlace = regexp.MustCompile(`\$event\.headers\["([^"]+)"\]|((?:\.(?:\w+|"[\w-]+"))+)`)

// Label writes an event's ID and type into a new request, in the header or the
// field that the preset's ID and Type read first. Without id, an ID header that
// is missing gets a random value. Nothing is written for a program that computes its
// result, so a caller that must be sure evaluates the request afterwards.
func (p *Provider) Label(req *webhook.Request, id, eventType string) error {
	body, err := payload.Of(req)
	if err != nil {
		return err
	}
	r := &request{req: req, payload: body}
	if header := p.IDHeader(); id == "" && header != "" && req.Header.Get(header) == "" {
		id = uuid.NewString()
	}
	if err := r.label(leadingPlace(p.preset.ID), id); err != nil {
		return err
	}
	if matches := jqPlace.FindAllStringSubmatch(p.preset.Type, -1); p.preset.TypeParents && len(matches) > 1 {
		kind, action, _ := strings.Cut(eventType, ".")
		return errors.Join(r.label(placeOf(matches[0]), kind), r.label(placeOf(matches[len(matches)-1]), action))
	}
	return r.label(leadingPlace(p.preset.Type), eventType)
}

// IDHeader names the header that the preset's ID reads first, or is "".
func (p *Provider) IDHeader() string { return leadingPlace(p.preset.ID).Header }

// leadingPlace returns the header or field that a jq program starts by reading, if it does.
func leadingPlace(program string) Place {
	if match := jqPlace.FindStringSubmatch(program); match != nil && strings.HasPrefix(program, match[0]) {
		return placeOf(match)
	}
	return Place{}
}

// placeOf converts a match of jqPlace.
func placeOf(match []string) Place {
	return Place{Header: http.CanonicalHeaderKey(match[1]), Field: strings.ReplaceAll(strings.TrimPrefix(match[2], "."), `"`, "")}
}

// label writes value to a place, unless either is empty. A number in the body stays a number if value is one.
func (r *request) label(place Place, value string) error {
	if !place.given() || value == "" || place.read(r) == value {
		return nil
	}
	if place.Field != "" && strings.Trim(value, "0123456789") == "" && json.Valid([]byte(value)) {
		if _, numeric := r.value(place.Field).(json.Number); numeric {
			return r.setField(place.Field, json.Number(value))
		}
	}
	return place.write(r, value)
}
