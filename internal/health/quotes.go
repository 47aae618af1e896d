package health

import (
	"relay/internal/rules"
	"relay/internal/webhook"
)

// unquoted drops what a broker, a worker or a service said in a reason, if that could hold a redacted value.
// The status reads no payloads, so it cannot mask the values. Nor does it know which sources a destination had under earlier rules.
func (a *assessment) unquoted(code webhook.Code, reason string) (string, error) {
	if !code.MayQuote(reason) {
		return reason, nil
	}
	if a.redacts == nil {
		redacts, err := a.anySourceRedacts()
		if err != nil {
			return "", err
		}
		a.redacts = &redacts
	}
	if *a.redacts {
		return code.Text(), nil
	}
	return reason, nil
}

// anySourceRedacts also counts a source that has left the rules, which keeps the paths of its last event.
func (a *assessment) anySourceRedacts() (bool, error) {
	for _, source := range a.set.Sources {
		if source.Redactor != nil {
			return true, nil
		}
	}
	stored, err := a.store.Sources(a.ctx)
	if err != nil {
		return false, err
	}
	for name := range stored {
		if a.set.Sources[name] != nil {
			continue
		}
		recorded, err := a.rows.LastConditions(a.ctx, name)
		if err != nil {
			return false, err
		}
		if recorded != nil && redactedThen(a.set, recorded, name) {
			return true, nil
		}
	}
	return false, nil
}

// redactedThen takes rules that cannot be read for ones that redact.
func redactedThen(today *rules.Set, recorded []byte, source string) bool {
	then, err := today.Recall(recorded, source)
	return err != nil || then.Sources[source].Redactor != nil
}
