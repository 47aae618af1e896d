// Package audit has the entries of the audit trail, which says who did what. It imports no other package of the relay.
package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Action names what an entry records.
type Action string

// The actions.
const (
	Replay      Action = "replay"
	Discard     Action = "discard"
	Erase       Action = "erase"
	CancelJob   Action = "job.cancel"
	Pause       Action = "pause"
	Resume      Action = "resume"
	Recover     Action = "recover"
	Listen      Action = "listen"
	CopyCommand Action = "command.copy"
	Unredacted  Action = "search.unredacted"
	Handovers   Action = "handovers.read"
	CreateCatch Action = "catch.create"
	DeleteCatch Action = "catch.delete"
	CreateKey   Action = "key.create"
	RevokeKey   Action = "key.revoke"
	CreateLink  Action = "link.create"
	SignIn      Action = "sign-in"
	SignOut     Action = "sign-out"
	Backup      Action = "backup"
	Rekey       Action = "rekey"
	ChangeRules Action = "rules.change"
	Refused     Action = "refused"
)

// Actions lists them all.
var Actions = []Action{
	Replay, Discard, Erase, CancelJob, Pause, Resume, Recover, Listen, CopyCommand, Unredacted, Handovers, CreateCatch, DeleteCatch,
	CreateKey, RevokeKey, CreateLink, SignIn, SignOut, Backup, Rekey, ChangeRules, Refused,
}

// The actors that have no credentials. No key can have such a name.
const (
	Strangers = "(strangers)"
	Relay     = "(relay)"
)

// Entry is one line of the audit trail. It holds no payload, no secret, and no text of a search.
type Entry struct {
	// ID is also a cursor for the list.
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// Actor is a key's name, a person who signed in, "admin token", "(relay)" or "(strangers)".
	Actor string `json:"actor"`
	// Via says how the actor was recognised: token, key or oidc.
	Via string `json:"via,omitempty"`
	// Address is the IP address that the actor called from.
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Target is the name or the ID that was acted on, or the filters that picked many.
	Target string `json:"target"`
	Detail string `json:"detail,omitempty"`
	// Job is the ID of the job that the action started.
	Job string `json:"job,omitempty"`
	// Counts say how much was done. Those of a job rise with each of its steps.
	Counts map[string]int64 `json:"counts,omitempty"`
}

// Filter picks entries. Empty fields pick everything, and the rest must all hold.
type Filter struct {
	Actor, Target string
	Action        Action
	// Until is left out.
	Since, Until time.Time
}

// Remarks puts an entry's detail, counts and job into one line.
func (e Entry) Remarks() string {
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(e.Counts)) {
		counts = append(counts, fmt.Sprintf("%s: %d", strings.ReplaceAll(name, "_", " "), e.Counts[name]))
	}
	parts := []string{strings.Join(counts, ", "), e.Detail, e.Job}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
