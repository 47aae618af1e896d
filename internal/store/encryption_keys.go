package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"relay/internal/db"
	"relay/internal/encryption"
)

// The one row of encryption lists the keys that stored values may need, with the one that is written with first.
// A node joins only if it has them all. A key is put first once it is the newest of every node, and a rekey takes the others off.

// NoKey stands in a list of keys for the values that are not encrypted.
const NoKey = "none"

// keyList is the row of encryption.
type keyList struct {
	revision int64
	inUse    string
}

const selectKeyList = `SELECT revision, in_use FROM encryption`

func (l *keyList) scan(row db.Row) error { return row.Scan(&l.revision, &l.inUse) }

func (l *keyList) ids() []string { return strings.Fields(l.inUse) }

// keyState is what a node makes of a keyList.
type keyState struct {
	revision int64
	writing  *encryption.Key
	// readable has the keys that stored values may be under, with nil for none. The node's
	// newest is always there, since another node may learn first that it is written with.
	readable encryption.Keys
}

func newCodec(keys encryption.Keys) *Codec {
	if len(keys) == 0 {
		return nil
	}
	c := &Codec{keys: keys}
	c.state.Store(&keyState{revision: -1})
	return c
}

func keyName(key *encryption.Key) string {
	if key == nil {
		return NoKey
	}
	return key.String()
}

func (c *Codec) newestKey() *encryption.Key {
	if c == nil {
		return nil
	}
	return c.keys[0]
}

// MissingKeysError says that the database needs keys that a node was not given.
type MissingKeysError struct{ Missing, Given []string }

func (e *MissingKeysError) Error() string {
	given := "none was given"
	if len(e.Given) > 0 {
		given = "it was given only " + strings.Join(e.Given, ", ")
	}
	return fmt.Sprintf("the database is encrypted, and the relay needs the key with the ID %s, but %s: add that key to RELAY_ENCRYPTION_KEY",
		strings.Join(e.Missing, " and "), given)
}

// resolve returns the keys of the list, with nil for [NoKey].
func (l *keyList) resolve(given encryption.Keys) (found encryption.Keys, err error) {
	var fault MissingKeysError
	for _, id := range l.ids() {
		if i := slices.IndexFunc(given, func(key *encryption.Key) bool { return key.String() == id }); i >= 0 {
			found = append(found, given[i])
		} else if id == NoKey {
			found = append(found, nil)
		} else {
			fault.Missing = append(fault.Missing, id)
		}
	}
	if fault.Missing == nil {
		return found, nil
	}
	for _, key := range given {
		fault.Given = append(fault.Given, key.String())
	}
	return nil, &fault
}

// follow has the codec write with the list's first key from now on.
func (c *Codec) follow(list keyList) error {
	if c == nil {
		_, err := list.resolve(nil)
		return err
	}
	for old := c.state.Load(); old.revision < list.revision; old = c.state.Load() {
		keys, err := list.resolve(c.keys)
		if err != nil {
			return err
		}
		if !slices.Contains(keys, c.newestKey()) {
			keys = append(keys, c.newestKey())
		}
		c.state.CompareAndSwap(old, &keyState{list.revision, keys[0], keys})
	}
	return nil
}

// followKeys is a scan function for selectKeyList. It fails the transaction of a node that lacks a key.
func (s *Store) followKeys(row db.Row) error {
	var list keyList
	if err := list.scan(row); err != nil {
		return err
	}
	return s.codec.follow(list)
}

// adoptNewestKey has all nodes write with this node's newest key, if it is the newest of each.
func (s *Store) adoptNewestKey(ctx context.Context, starting bool) error {
	const selectDissent = `SELECT count(*) FROM nodes WHERE newest_key <> $1`
	newest := keyName(s.codec.newestKey())
	if keyName(s.codec.writingKey()) == newest {
		return nil
	}
	var dissent int64
	if err := db.Each(ctx, s.DB().Read, db.Into(&dissent), selectDissent, newest); err != nil || dissent > 0 {
		return err
	}
	var list keyList
	err := s.Write(ctx, func(tx *Tx) error {
		// A node that joins takes the same lock, so it is either counted here or sees the new key.
		tx.sql.Query(list.scan, selectKeyList+` FOR UPDATE`)
		tx.sql.Query(db.Into(&dissent), selectDissent, newest)
		// A database that is encrypted from its first start never needs a rekey.
		used := true
		if starting {
			tx.sql.Query(db.Into(&used), `SELECT `+anySealedRow()+` OR EXISTS (SELECT 1 FROM nodes WHERE id <> $1)`, s.node.id.Load())
		}
		if err := tx.sql.Flush(); err != nil || dissent > 0 || list.ids()[0] == newest {
			return err
		}
		older := slices.DeleteFunc(list.ids(), func(id string) bool { return id == newest || id == NoKey && !used })
		list = keyList{list.revision + 1, strings.Join(append([]string{newest}, older...), " ")}
		tx.sql.Exec(`UPDATE encryption SET revision = $1, in_use = $2`, list.revision, list.inUse)
		tx.AfterCommit(func() { s.config.Logger.Info("new data is now encrypted with the newest key", "key", newest) })
		return nil
	})
	if err != nil {
		return err
	}
	defer s.node.beatSoon()
	return s.codec.follow(list)
}

// startEncrypting adopts the newest key at once, or as soon as the other nodes have it.
func (s *Store) startEncrypting(ctx context.Context) error {
	err := s.adoptNewestKey(ctx, true)
	if writing, newest := s.codec.writingKey(), s.codec.newestKey(); err == nil && writing != newest {
		s.config.Logger.Warn("the newest encryption key is not used until every node lists it first", "newest", keyName(newest), "used", keyName(writing))
		s.workers.Go(func() {
			// An error here is the database's own trouble, which the committer reports.
			s.every(beatInterval, nil, func(ctx context.Context) { _ = s.adoptNewestKey(ctx, false) })
		})
	}
	return err
}

// KeyReport tells which encryption keys a database needs. Keys are named by their IDs, or by [NoKey].
type KeyReport struct {
	// Writing is the key that new values get, and Older are those that stored values may still be under.
	Writing string
	Older   []string
	// Droppable are the given keys that nothing needs, other than the newest.
	Droppable []string
	// Newest is the first of the given keys. Lacking names the nodes that have another first.
	Newest  string
	Lacking []string
}

// CheckKeys only reads, and needs no Store. With a [MissingKeysError], a node with those keys would not start.
func CheckKeys(ctx context.Context, from db.Querier, given encryption.Keys) (KeyReport, error) {
	var list keyList
	if err := db.Each(ctx, from, list.scan, selectKeyList); err != nil {
		return KeyReport{}, err
	}
	report := KeyReport{Writing: list.ids()[0], Older: list.ids()[1:], Newest: keyName(newCodec(given).newestKey())}
	for _, key := range given {
		if id := key.String(); id != report.Newest && !slices.Contains(list.ids(), id) {
			report.Droppable = append(report.Droppable, id)
		}
	}
	_, missing := list.resolve(given)
	err := db.Each(ctx, from, db.Collect(&report.Lacking), `SELECT name FROM nodes WHERE newest_key <> $1 ORDER BY name`, report.Newest)
	return report, cmp.Or(missing, err)
}
