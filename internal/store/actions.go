package store

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Action is a stored replay, discard or erasure. Package replay encodes its task and its progress.
type Action struct {
	ID webhook.ID
	// Revision rises with each change, so that no step commits twice.
	Revision   int64
	FinishedAt time.Time
	Progress   []byte
}

const selectActions = `SELECT id, revision, finished_at, progress FROM replays `

func (a *Action) fields(codec *Codec) []any {
	return []any{(*int64)(&a.ID), &a.Revision, TimeInto(&a.FinishedAt), codec.BytesInto(&a.Progress)}
}

// ActionItem is a delivery that an action waits for, with what a cancellation makes of it.
type ActionItem struct {
	Delivery webhook.ID
	Status   webhook.DeliveryStatus
	Code     webhook.Code
	Reason   string
	// DueAt is the time of a retry that was brought forward.
	DueAt time.Time
	// Attempts is how many the delivery had when it was queued.
	Attempts int
}

const actionItemColumns = `delivery bigint, status text, code text, reason text, due_at bigint, attempts bigint`

var (
	insertActionItems = db.Insert("replay_items", actionItemColumns+`, replay bigint`, "ON CONFLICT DO NOTHING")
	selectActionItems = `SELECT ` + db.ColumnNames("", actionItemColumns) + ` FROM replay_items WHERE replay = $1 AND delivery = ANY($2)`
)

// ActionReader reads stored actions.
type ActionReader struct{ store *Store }

// ReadActions returns a reader of the actions in s.
func ReadActions(s *Store) ActionReader { return ActionReader{s} }

// Get returns an action with no ID if there is none.
func (r ActionReader) Get(ctx context.Context, id webhook.ID) (action Action, err error) {
	err = db.Each(ctx, r.store.DB().Read, db.Into(action.fields(r.store.codec)...), selectActions+`WHERE id = $1`, int64(id))
	return action, err
}

// List returns the unfinished actions and the latest ones, newest first.
func (r ActionReader) List(ctx context.Context, latest int) (actions []Action, err error) {
	err = db.Each(ctx, r.store.DB().Read, func(row db.Row) error {
		var action Action
		err := row.Scan(action.fields(r.store.codec)...)
		actions = append(actions, action)
		return err
	}, selectActions+`WHERE finished_at = 0 OR id IN (SELECT id FROM replays ORDER BY id DESC LIMIT $1) ORDER BY id DESC`, int64(latest))
	return actions, err
}

// Load returns an unfinished action with its task, or an action with no ID.
func (r ActionReader) Load(ctx context.Context, id webhook.ID) (action Action, task []byte, err error) {
	err = db.Each(ctx, r.store.DB().Read, db.Into((*int64)(&action.ID), &action.Revision, r.store.codec.BytesInto(&action.Progress), r.store.codec.BytesInto(&task)),
		`SELECT id, revision, progress, task FROM replays WHERE id = $1 AND finished_at = 0`, int64(id))
	return action, task, err
}

// Due returns the unfinished actions that need a job.
func (r ActionReader) Due(ctx context.Context) (ids []webhook.ID, err error) {
	err = db.Each(ctx, r.store.DB().Read, db.Collect(&ids), `SELECT id FROM replays WHERE finished_at = 0 AND due_at <= $1`, Micros(r.store.Now()))
	return ids, err
}

// Awaited returns the next deliveries that an action waits for, rising.
func (r ActionReader) Awaited(ctx context.Context, action, after webhook.ID, limit int) (deliveries []webhook.ID, err error) {
	err = db.Each(ctx, r.store.DB().Read, db.Collect(&deliveries),
		`SELECT delivery FROM replay_items WHERE replay = $1 AND delivery > $2 ORDER BY delivery LIMIT $3`, int64(action), int64(after), int64(limit))
	return deliveries, err
}

// ActionWriter changes stored actions within a transaction.
type ActionWriter struct{ tx *Tx }

// WriteActions returns a writer of actions in tx.
func WriteActions(tx *Tx) ActionWriter { return ActionWriter{tx} }

// Create stores a new action that is due after wait. Its selection, if not 0, stays until it has finished.
// It reports false if that is gone already.
func (w ActionWriter) Create(id webhook.ID, task, progress []byte, selection int64, wait time.Duration) (bool, error) {
	var created int64
	w.tx.sql.Count(&created, `INSERT INTO replays (id, due_at, revision, first_event, finished_at, task, progress, selection)
		SELECT CAST($1 AS bigint), CAST($2 AS bigint), 0, 0, 0, $3, $4, CAST($5 AS bigint)
		WHERE $5 = 0 OR $5 IN (SELECT id FROM selections)`, int64(id), Micros(w.tx.Now.Add(wait)),
		w.tx.codec.Encode(task), w.tx.codec.Encode(progress), selection)
	err := w.tx.sql.Flush()
	return created > 0, err
}

// Unfinished returns an action with no ID if there is none, or if it has finished.
func (w ActionWriter) Unfinished(id webhook.ID) (action Action, err error) {
	w.tx.sql.Query(db.Into(action.fields(w.tx.codec)...), selectActions+`WHERE id = $1 AND finished_at = 0`, int64(id))
	err = w.tx.sql.Flush()
	return action, err
}

// Postpone moves the time of an action that is due, and reports whether it was.
func (w ActionWriter) Postpone(id webhook.ID, by time.Duration) (bool, error) {
	var moved int64
	w.tx.sql.Count(&moved, `UPDATE replays SET due_at = $3 WHERE id = $1 AND finished_at = 0 AND due_at <= $2`, int64(id), Micros(w.tx.Now), Micros(w.tx.Now.Add(by)))
	err := w.tx.sql.Flush()
	return moved > 0, err
}

// Save stores an action's progress, and makes it due after wait. Retention keeps the events from keepFrom on.
func (w ActionWriter) Save(id webhook.ID, progress []byte, keepFrom webhook.ID, wait time.Duration) {
	w.tx.sql.Exec(`UPDATE replays SET due_at = $2, revision = revision + 1, first_event = $3, progress = $4 WHERE id = $1`,
		int64(id), Micros(w.tx.Now.Add(wait)), int64(keepFrom), w.tx.codec.Encode(progress))
}

// SetTask replaces an action's task.
func (w ActionWriter) SetTask(id webhook.ID, task []byte) {
	w.tx.sql.Exec(`UPDATE replays SET task = $2 WHERE id = $1`, int64(id), w.tx.codec.Encode(task))
}

// Finish ends an action. Its task goes, since a filter may quote a payload.
func (w ActionWriter) Finish(id webhook.ID) {
	w.tx.sql.Exec(`UPDATE replays SET task = NULL, finished_at = $2 WHERE id = $1`, int64(id), Micros(w.tx.Now))
}

// AddItems returns how many of items the action was not waiting for already.
func (w ActionWriter) AddItems(action webhook.ID, items []ActionItem) (added int64, err error) {
	var values []any
	for _, item := range items {
		values = append(values, int64(item.Delivery), string(item.Status), string(item.Code), w.tx.codec.sealText(item.Reason), Micros(item.DueAt), int64(item.Attempts), int64(action))
	}
	w.tx.sql.Write(insertActionItems, values, &added)
	err = w.tx.sql.Flush()
	return added, err
}

// Items returns an action's items for some deliveries.
func (w ActionWriter) Items(action webhook.ID, deliveries []webhook.ID) (map[webhook.ID]ActionItem, error) {
	items := map[webhook.ID]ActionItem{}
	w.tx.sql.Query(func(row db.Row) error {
		var item ActionItem
		err := row.Scan((*int64)(&item.Delivery), (*string)(&item.Status), (*string)(&item.Code), w.tx.codec.TextInto(&item.Reason), TimeInto(&item.DueAt), &item.Attempts)
		items[item.Delivery] = item
		return err
	}, selectActionItems, int64(action), idArray(deliveries))
	return items, w.tx.sql.Flush()
}

// RemoveItems stops an action waiting for some deliveries.
func (w ActionWriter) RemoveItems(action webhook.ID, deliveries []webhook.ID) {
	w.tx.sql.Exec(`DELETE FROM replay_items WHERE replay = $1 AND delivery = ANY($2)`, int64(action), idArray(deliveries))
}

// idArray turns IDs into an argument for ANY.
func idArray(ids []webhook.ID) []int64 {
	plain := make([]int64, len(ids))
	for i, id := range ids {
		plain[i] = int64(id)
	}
	return plain
}
