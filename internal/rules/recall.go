package rules

// Recall returns one source as [Set.Conditions] once recorded it, in a set that
// is good for [Set.Subject] and [Set.Mask]. So what a source hid stays hidden
// after it has left the rules.
func (s *Set) Recall(recorded []byte, name string) (*Set, error) {
	source, _, err := restore(recorded, name)
	if err != nil {
		return nil, err
	}
	return &Set{Sources: map[string]*Source{name: source}, allSecrets: s.allSecrets}, nil
}
