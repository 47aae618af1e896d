package store

// MaxDebounced is the most deliveries of one key that a transaction compares.
const MaxDebounced = maxDebounced

// Tracked returns how many deliveries the transaction has read or made.
func (tx *Tx) Tracked() int { return len(tx.tracked) }
