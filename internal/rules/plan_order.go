package rules

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/mail"
	"regexp"
	"strings"
	"time"

	"relay/internal/transform"
	"relay/internal/webhook"
)

const (
	// MaxOrderKeyBytes is the size of an order key, as JSON.
	MaxOrderKeyBytes = 4 << 10
	maxVersionBytes  = 100
)

var (
	decimalNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d{1,2})?$`)
	isoTime       = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:[.,](\d+))? ?(?:Z|UTC|GMT|([-+]\d\d):?(\d\d)?(?: [A-Z]{3,5})?)?)?$`)
	// mailZone leaves out names such as CST, which mean different zones in different countries.
	mailZone = regexp.MustCompile(` (GMT|UTC?|[-+]\d{4})$`)

	errNotAVersion = errors.New("gave a string that is neither a number nor a time such as 2025-01-31T09:30:00Z")
)

// place returns where an event stands among the deliveries of its rule, and nil for a nil Order.
func (o *Order) place(ctx context.Context, in *transform.Input) (place *webhook.Order, err error) {
	if o == nil {
		return nil, nil
	}
	place = &webhook.Order{Debounce: o.Debounce}
	if o.Key != nil {
		if place.Key, err = evaluate(ctx, o.Key, in, readOrderKey); err != nil {
			return nil, fmt.Errorf("order.key: %w", err)
		}
	}
	if o.Version != nil {
		if place.Version, err = evaluate(ctx, o.Version, in, readVersion); err != nil {
			return nil, fmt.Errorf("order.version: %w", err)
		}
	}
	return place, nil
}

func readOrderKey(value any) (string, error) {
	if holdsNull(value) {
		return "", errors.New("gave null, or a value that holds one")
	}
	key := transform.Marshal(respell(value))
	if len(key) > MaxOrderKeyBytes {
		return "", fmt.Errorf("gave more than %d KiB", MaxOrderKeyBytes>>10)
	}
	return string(key), nil
}

// respell gives equal numbers, such as 1 and 1.0, one spelling.
func respell(value any) any {
	switch value := value.(type) {
	case json.Number:
		if number, ok := parseDecimal(value.String()); ok {
			return json.Number(formatDecimal(number))
		}
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = respell(element)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, field := range value {
			object[key] = respell(field)
		}
		return object
	}
	return value
}

// readVersion returns a number, or a time's Unix seconds, as an exact decimal.
func readVersion(value any) (string, error) {
	text, isScalar := transform.Scalar(value)
	if _, isBool := value.(bool); isBool || !isScalar {
		return "", fmt.Errorf("gave %s, where a number or a time is needed", transform.Kind(value))
	}
	if len(text) > maxVersionBytes {
		return "", fmt.Errorf("gave more than %d bytes", maxVersionBytes)
	}
	text = strings.ToUpper(strings.TrimSpace(text))
	if number, ok := parseDecimal(text); ok {
		return formatDecimal(number), nil
	}
	if _, isString := value.(string); !isString {
		return "", errors.New("gave a number that is out of range")
	}
	moment, fraction, ok := parseMoment(text)
	if !ok {
		return "", errNotAVersion
	}
	seconds, _ := parseDecimal("0." + cmp.Or(fraction, "0"))
	return formatDecimal(seconds.Add(seconds, big.NewRat(moment.Unix(), 1))), nil
}

// parseMoment keeps the digits after the second apart, so that none is lost. A time with no zone is in UTC.
func parseMoment(text string) (moment time.Time, fraction string, ok bool) {
	part := isoTime.FindStringSubmatch(text)
	if part == nil {
		moment, err := mail.ParseDate(text)
		return moment, "", err == nil && mailZone.MatchString(text)
	}
	clock, zone := cmp.Or(part[2], "00:00")+cmp.Or(part[3], ":00"), cmp.Or(part[5], "+00")+":"+cmp.Or(part[6], "00")
	moment, err := time.Parse(time.RFC3339, part[1]+"T"+clock+zone)
	return moment, part[4], err == nil
}

func parseDecimal(text string) (*big.Rat, bool) {
	if !decimalNumber.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

func formatDecimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}
