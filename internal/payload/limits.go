package payload

import (
	"fmt"
	"strings"
)

const (
	// MaxDepth is how deeply arrays and objects may nest, in a payload or in a result.
	MaxDepth = 512
	// MaxValues is how many JSON values may be decoded as one part of a
	// payload. What no program reads does not count.
	MaxValues = 1_000_000
	// MaxDigits is the longest run of digits in a number. Arithmetic on a longer one could take minutes.
	MaxDigits = 1000
)

// ErrTooDeep says that a value exceeds [MaxDepth].
var ErrTooDeep = fmt.Errorf("the JSON nests more than %d levels deep", MaxDepth)

var (
	errTooManyValues = fmt.Errorf("the JSON has more than %d values to decode", MaxValues)
	errTooManyDigits = fmt.Errorf("a number has more than %d digits", MaxDigits)
)

// CheckLimits returns an error if JSON text exceeds [MaxDepth], [MaxValues] or [MaxDigits].
func CheckLimits(text string) error {
	if len(text) <= MaxDepth {
		return nil
	}
	switch size := measure(text); {
	case size.depth > MaxDepth:
		return ErrTooDeep
	case size.values > MaxValues:
		return errTooManyValues
	case size.digits > MaxDigits:
		return errTooManyDigits
	}
	return nil
}

// deeperThan reports whether JSON text, which need not be valid, nests more than that many levels deep.
// Counting brackets is a cheap way to skip measuring most texts.
func deeperThan(text string, levels int) bool {
	return len(text) > levels && (text[0] == '{' || text[0] == '[') &&
		strings.Count(text, "{")+strings.Count(text, "[") > levels && measure(text).depth > levels
}

type size struct{ depth, values, digits int }

// measure returns the greatest depth, about how many values, and the longest run of digits in JSON text, which need not be
// valid.
func measure(text string) (most size) {
	depth, digits := 0, 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if '0' <= c && c <= '9' {
			digits++
			most.digits = max(most.digits, digits)
			continue
		}
		digits = 0
		switch c {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
			most.depth = max(most.depth, depth)
			most.values++
		case '}', ']':
			depth--
		case ',':
			most.values++
		}
	}
	return most
}
