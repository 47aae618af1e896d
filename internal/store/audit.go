package store

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"relay/internal/audit"
	"relay/internal/db"
	"relay/internal/webhook"
)

const (
	auditColumns = `id, actor, via, address, action, target, detail, job, counts`
	// maxAuditText is the most bytes that are kept of each text of an entry, which an index must be able to hold.
	maxAuditText = 1000
)

// auditText makes any text fit a column.
func auditText(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxAuditText)], "\x00", ""), "")
}

func encodeCounts[Name ~string](counts map[Name]int64) string {
	encoded, _ := json.Marshal(counts) // numbers only, so it cannot fail
	return string(encoded)
}

// Audit adds an entry to the audit trail, and returns its ID.
func (tx *Tx) Audit(e audit.Entry) webhook.ID {
	id := tx.NewID()
	tx.sql.Exec(`INSERT INTO audit (`+auditColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		int64(id), auditText(e.Actor), e.Via, auditText(e.Address), string(e.Action), auditText(e.Target), auditText(e.Detail), e.Job, encodeCounts(e.Counts))
	return id
}

// SetAuditCounts replaces the counts of an entry whose action has gone on in tx.
func SetAuditCounts[Name ~string](tx *Tx, entry webhook.ID, counts map[Name]int64) {
	tx.sql.Exec(`UPDATE audit SET counts = $2 WHERE id = $1`, int64(entry), encodeCounts(counts))
}

type pendingAuditKey struct{}

type pendingAudit struct {
	entry  audit.Entry
	stored atomic.Bool
}

// WithAudit returns a context whose first [Store.Write] to commit also stores entry, so that neither is kept without the other.
func WithAudit(ctx context.Context, entry audit.Entry) context.Context {
	return context.WithValue(ctx, pendingAuditKey{}, &pendingAudit{entry: entry})
}

func (tx *Tx) addPendingAudit() {
	if pending, ok := tx.ctx.Value(pendingAuditKey{}).(*pendingAudit); ok && !pending.stored.Load() {
		tx.Audit(pending.entry)
		tx.AfterCommit(func() { pending.stored.Store(true) })
	}
}

// AuditChange stores an entry, unless the latest of its action has the same target.
// So what several nodes see, or one node at each start, is recorded once.
func (s *Store) AuditChange(ctx context.Context, entry audit.Entry) error {
	return s.Write(ctx, func(tx *Tx) error {
		var latest []audit.Entry
		query, args := s.auditQuery(audit.Filter{Action: entry.Action}, 0, 1)
		tx.sql.Query(collectAudit(&latest), query, args...)
		err := tx.sql.Flush()
		if err == nil && (len(latest) == 0 || latest[0].Target != entry.Target) {
			tx.Audit(entry)
		}
		return err
	})
}

// AuditTrail returns the newest entries that filter picks, below the ID before unless that is 0.
func (s *Store) AuditTrail(ctx context.Context, filter audit.Filter, before webhook.ID, limit int) ([]audit.Entry, error) {
	query, args := s.auditQuery(filter, before, limit)
	entries := []audit.Entry{}
	err := db.Each(ctx, s.DB().Read, collectAudit(&entries), query, args...)
	return entries, err
}

func collectAudit(entries *[]audit.Entry) func(db.Row) error {
	return func(row db.Row) error {
		var e audit.Entry
		var id webhook.ID
		var counts string
		if err := row.Scan((*int64)(&id), &e.Actor, &e.Via, &e.Address, (*string)(&e.Action), &e.Target, &e.Detail, &e.Job, &counts); err != nil {
			return err
		}
		e.ID, e.At = fmt.Sprintf("%014x", int64(id)), id.Time()
		err := json.Unmarshal([]byte(counts), &e.Counts)
		*entries = append(*entries, e)
		return err
	}
}

// auditQuery follows an index that has every column of the filter, so that it reads only the rows that it returns.
func (s *Store) auditQuery(filter audit.Filter, before webhook.ID, limit int) (query string, args []any) {
	var since webhook.ID
	if !filter.Since.IsZero() {
		since = webhook.IDAt(filter.Since)
	}
	if before == 0 {
		before = math.MaxInt64
	}
	if !filter.Until.IsZero() {
		before = min(before, webhook.IDAt(filter.Until))
	}
	args = []any{int64(since), int64(before), int64(limit)}
	var where, last string
	for _, c := range []struct{ column, value string }{{"target", filter.Target}, {"actor", filter.Actor}, {"action", string(filter.Action)}} {
		if c.value != "" {
			args, last = append(args, auditText(c.value)), c.column
			where += fmt.Sprintf(" AND %s = $%d", c.column, len(args))
		}
	}
	order := "id DESC"
	if last != "" && s.DB().Dialect == db.Postgres {
		// With "=" alone, PostgreSQL may filter the primary key instead. A range keeps the column in the order.
		where = where[:strings.LastIndex(where, "=")] + fmt.Sprintf("BETWEEN $%d AND $%[1]d", len(args))
		order = last + " DESC, " + order
	}
	return `SELECT ` + auditColumns + ` FROM audit WHERE id >= $1 AND id < $2` + where + ` ORDER BY ` + order + ` LIMIT $3`, args
}

// AuditTrail sweeps the entries from before a time.
func (s Sweeps) AuditTrail(before time.Time) Sweep {
	return sweepSpec[int64]{
		find: `SELECT id, 4096 FROM audit WHERE id > $1 AND id < $2 ORDER BY id`,
		rows: 1000,
		args: []any{int64(webhook.IDAt(before))},
		remove: func(tx *Tx, page keyRange[int64]) error {
			tx.sql.Exec(`DELETE FROM audit WHERE id > $1 AND id <= $2`, page.after, page.last)
			return nil
		},
	}.from(s, 0)
}
