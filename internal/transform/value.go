package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"relay/internal/payload"
)

const (
	maxMessageBytes = 1000
	// undecodedWeight is what each undecoded byte counts for. Escaping can make it six bytes, and
	// each output parses it again, so a part that goes into many outputs is cheaper to decode.
	undecodedWeight = 16
)

var (
	errTooManyOutputs = fmt.Errorf("gave more than %d outputs", MaxOutputs)
	errTooLarge       = fmt.Errorf("made more than %d MiB of output", MaxOutputBytes>>20)
)

// Marshal returns a jq value as compact JSON, with sorted keys.
func Marshal(value any) []byte { return payload.Marshal(value) }

// Scalar spells a string, a number or a boolean as text, and reports false for any other value.
func Scalar(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number:
		return value.String(), true
	case nil, []any, map[string]any:
		return "", false
	}
	text := string(Marshal(value))
	return text, text != "null" // NaN has no spelling.
}

// Kind describes a value for a message, without quoting it.
func Kind(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(value)
	case []any, map[string]any:
		return "an " + gojq.TypeOf(value)
	}
	return "a " + gojq.TypeOf(value)
}

// subtractSize takes the size of value as JSON out of room, before any memory is spent
// on encoding it: a small value can hold the same large one many times over.
func subtractSize(value any, room *int, depth int) error {
	if depth > payload.MaxDepth {
		return payload.ErrTooDeep
	}
	switch value := value.(type) {
	case string:
		*room -= quotedSize(value)
	case json.Number:
		*room -= len(value)
	case payload.Undecoded:
		// Neither check is exact. If one fails, the program runs again with everything decoded.
		if *room -= undecodedWeight * len(value); value.DeeperThan(payload.MaxDepth - depth) {
			return payload.ErrTooDeep
		}
	case *big.Int:
		*room -= value.BitLen()/3 + 1
	case []any:
		*room -= max(len(value), 1) + 1
		for _, element := range value {
			if err := subtractSize(element, room, depth+1); err != nil {
				return err
			}
		}
	case map[string]any:
		*room -= max(2*len(value), 1) + 1
		for key, field := range value {
			*room -= quotedSize(key)
			if err := subtractSize(field, room, depth+1); err != nil {
				return err
			}
		}
	default:
		*room -= len(Marshal(value))
	}
	if *room < 0 {
		return errTooLarge
	}
	return nil
}

func quotedSize(text string) int {
	size := len(text) + len(`""`)
	for _, r := range text[payload.PlainPrefix(text):] {
		switch {
		case r == '"' || r == '\\' || r == '\n' || r == '\r' || r == '\t':
			size++
		case r < ' ' || r == '\x7f' || r == '\ufffd':
			size += len(`\u0000`) - 1
		}
	}
	return size
}

// checkSize refuses a value that is too large or too deep to be an output.
func checkSize(value any) error {
	room := MaxOutputBytes
	return subtractSize(value, &room, 0)
}

// describe turns an error of gojq into a short message that any database can
// store. It returns nil for a plain `halt`, which only ends the outputs.
func describe(err error) error {
	if stop, ok := errors.AsType[*stopError](err); ok {
		return stop.cause
	}
	if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil && halt.ExitCode() == 0 {
		return nil
	}
	if raised, ok := errors.AsType[gojq.ValueError](err); ok {
		if err := checkSize(raised.Value()); err != nil {
			return err
		}
	}
	message := err.Error()
	if len(message) > maxMessageBytes {
		message = strings.ToValidUTF8(message[:maxMessageBytes], "") + cutMark
	}
	return errors.New(strings.ReplaceAll(strings.ToValidUTF8(message, "\ufffd"), "\x00", `\u0000`))
}

// cutMark follows text that was cut short, in our messages and in those of gojq.
const cutMark = " ..."
