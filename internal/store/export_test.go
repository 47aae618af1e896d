package store

import "relay/internal/db"

// MaxDebounced is the most deliveries of one key that a transaction compares.
const MaxDebounced = maxDebounced

// SelectToHurry selects the retries that the end of an outage brings forward.
var SelectToHurry = selectToHurry

// Tracked returns how many deliveries the transaction has read or made.
func (tx *Tx) Tracked() int { return len(tx.tracked) }

// CleanRunToAssume is how many transactions must succeed before the next assumes that nothing has changed.
const CleanRunToAssume = cleanRunToAssume

// SQL returns the transaction beneath.
func (tx *Tx) SQL() *db.Tx { return tx.sql }

// Beat makes a heartbeat.
var Beat = (*Store).beat

// The queries on pending whose plans are tested.
var (
	SelectDeliveries = selectDeliveries
	SelectRunning    = selectRunning
	SelectExpired    = selectExpired
	SelectIncoming   = selectIncoming
	SelectReady      = selectFront[0]
)
