package webhook

// Deferral is what is needed to make the deliveries of a request's deferred events, after the request is stored.
type Deferral struct {
	// Rules is the snapshot that [Event.Ruleset] names.
	Rules []byte
	// Ordered names the destinations that the events may reach through a rule with an order.
	Ordered []string
}

// Position names one delivery of an event under one ruleset, before that delivery exists. Each field counts from 0.
type Position struct{ Rule, Destination, Output int }
