package rules

import (
	"encoding/json"
	"fmt"
)

// Recall returns one source as [Set.Conditions] once recorded it, in a set that
// is good for [Set.Subject] and [Set.Mask]. So what a source hid stays hidden
// after it has left the rules.
func Recall(recorded []byte, name string) (*Set, error) {
	var record conditions
	if err := json.Unmarshal(recorded, &record); err != nil {
		return nil, fmt.Errorf("read the stored rules: %w", err)
	}
	source, err := record.Sources[name].restore()
	if err != nil {
		return nil, fmt.Errorf("compile the stored source %s: %w", name, err)
	}
	source.Name = name
	return &Set{Sources: map[string]*Source{name: source}}, nil
}
