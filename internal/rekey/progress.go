package rekey

import (
	"encoding/json"
	"time"

	"relay/internal/store"
)

// State says how far a rekey has come.
type State string

// The states of a rekey.
const (
	// Idle means that none is under way.
	Idle State = "idle"
	// Waiting means that a node has yet to get the newest key.
	Waiting   State = "waiting"
	Rewriting State = "rewriting"
	// Scrubbing clears what old rows have left in the unused space of an SQLite file.
	Scrubbing State = "scrubbing"
)

// Progress tells which keys the stored data needs, and how far the latest rekey has come. Keys are named by their IDs.
type Progress struct {
	State State `json:"state" jsonschema:"enum=idle,enum=waiting,enum=rewriting,enum=scrubbing"`
	// Key encrypts new data. It is "none" while that is not encrypted.
	Key string `json:"key"`
	// OlderKeys may still be needed to read stored data. "none" stands for data that is not encrypted.
	OlderKeys []string `json:"older_keys"`
	// DroppableKeys are those of the answering node that nothing needs any more.
	DroppableKeys []string `json:"droppable_keys"`
	// WaitingFor names the nodes that do not have the answering node's newest key first.
	WaitingFor []string `json:"waiting_for,omitempty"`

	// Table is the one that is being rewritten, and Percent a guess at how much of it is done.
	Table   string `json:"table,omitempty"`
	Percent int    `json:"percent,omitempty"`
	Counts
	// Problem is why the last step failed, which is tried again, or what a finished rekey had to leave.
	Problem    string    `json:"problem,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Counts are of rows.
type Counts struct {
	Checked   int64 `json:"checked"`
	Rewritten int64 `json:"rewritten"`
	// Unreadable have a value that is damaged or needs a key that the node lacks, and that is left as it is.
	Unreadable int64 `json:"unreadable"`
}

// record is what is stored of a rekey. It holds nothing of a payload.
type record struct {
	// Revision is that of the [store.RekeyTarget] which Cursor walks towards.
	Revision int64
	Cursor   store.RekeyCursor
	Waiting  bool
	Counts   Counts
	Problem  string

	StartedAt, FinishedAt time.Time
}

func decodeRecord(stored store.Rekey) (r record, err error) {
	if stored.Progress != nil {
		err = json.Unmarshal(stored.Progress, &r)
	}
	return r, err
}

func (r *record) encode() []byte {
	encoded, _ := json.Marshal(r) // its types all encode
	return encoded
}

func (r *record) state() State {
	switch {
	case r.StartedAt.IsZero() || !r.FinishedAt.IsZero():
		return Idle
	case r.Waiting:
		return Waiting
	case r.Cursor.Done():
		return Scrubbing
	}
	return Rewriting
}
