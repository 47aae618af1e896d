package auth

// Permission is what a route or an operation needs. Nobody has the zero Permission.
type Permission struct {
	// To completes the sentence "You may not".
	To   string
	Role Role
	// AllSources refuses an actor who is limited to some sources.
	AllSources bool
}

// The permissions.
var (
	Read              = Permission{To: "read", Role: Viewer}
	ReadMetrics       = Permission{To: "read the metrics", Role: Viewer, AllSources: true}
	ReachOtherSources = Permission{To: "reach other sources", Role: Viewer, AllSources: true}

	Replay  = Permission{To: "start or cancel a job", Role: Operator}
	Pause   = Permission{To: "pause or resume", Role: Operator}
	Recover = Permission{To: "recover", Role: Operator}
	// Sign is for requests that the relay signs afresh, which a service would take for real ones.
	Sign = Permission{To: "get signed copies", Role: Operator}
	// PauseShared is for a destination that the actor's sources share with others.
	PauseShared = Permission{To: "pause or resume a destination that other sources use", Role: Operator, AllSources: true}
	Catch       = Permission{To: "use catch URLs", Role: Operator, AllSources: true}

	Erase          = Permission{To: "erase", Role: Admin}
	MatchRedacted  = Permission{To: "match redacted values", Role: Admin}
	ReadHandovers  = Permission{To: "read handed-over secrets", Role: Admin}
	Backup         = Permission{To: "back up", Role: Admin, AllSources: true}
	ManageKeys     = Permission{To: "manage keys", Role: Admin, AllSources: true}
	ReadAuditTrail = Permission{To: "read the audit trail", Role: Admin, AllSources: true}
	Rekey          = Permission{To: "rekey", Role: Admin, AllSources: true}
)
