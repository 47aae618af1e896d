// Package spelling finds the name that someone meant to type.
package spelling

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the end of an error message about an unknown word. It offers the nearest known word, or else lists them
// all if they are few, or else is "".
func Suggest(word string, known iter.Seq[string]) string {
	const maxListed = 16
	names := slices.Sorted(known)
	if best := Nearest(word, names); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	if len(names) == 0 || len(names) > maxListed {
		return ""
	}
	return "; use one of: " + strings.Join(names, ", ")
}

// Nearest returns the name that word is probably a typo of, or "".
func Nearest(word string, names []string) string {
	const longestWord = 100
	if len(word) > longestWord {
		return ""
	}
	word = strings.ToLower(word)
	// About one edit is allowed for every three letters, and three at most.
	best, limit := "", min((len(word)+1)/3, 3)+1
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(word, lower)
		if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(word))), slices.Sorted(slices.Values([]rune(lower)))) {
			distance = 1 // a swapped or moved letter counts as one edit
		}
		if distance < limit {
			best, limit = name, distance
		}
	}
	return best
}
