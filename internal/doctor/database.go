package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"relay/internal/admin/token"
	"relay/internal/db"
	"relay/internal/store"
)

// leastFreeSpace is little more than SQLite's log and a few of the largest bodies may take.
const leastFreeSpace = 1 << 30

func (e *examination) checkDatabase(ctx context.Context, found *findings) {
	// It takes a few connections, one after another.
	ctx, cancel := context.WithTimeout(ctx, 3*e.timeout)
	defer cancel()
	onPostgres := db.DialectOf(e.config.DB) == db.Postgres
	if onPostgres {
		if _, err := token.Establish(e.config.AdminToken, ""); err != nil {
			found.fail(err.Error(), "Set that variable where the relay runs.")
		}
	}
	var err error
	if e.database, err = db.Inspect(ctx, e.config.DB, e.config.DBSchema); err != nil {
		found.fail("the relay could not use it: "+err.Error(), "Correct that, or name another database with --db. The checks that need the database were left out.")
		return
	}
	if onPostgres {
		e.checkServer(found)
	} else if !e.checkFile(found) {
		return
	}

	switch format := e.database.Format; {
	case format == 0:
		found.ok("it has no tables of the relay's yet, and the first start will make them")
		return
	case format < db.CurrentFormat():
		found.warn(fmt.Sprintf("it has format %d, and the next start will upgrade it to %d, which older relays cannot open", format, db.CurrentFormat()),
			"Make a backup, and stop every node of the older version before you start this one.")
	default:
		found.ok("its tables are up to date")
	}
	now := time.Now()
	if onPostgres {
		now = now.Add(e.database.Server.ClockAhead)
	}
	if e.activity, err = store.ReadActivity(ctx, e.database.Read, now); err != nil {
		found.fail("its tables cannot be read: "+err.Error(), "Check the database's own log. If it is damaged, restore a backup.")
	} else if e.running() {
		e.checkNodes(found)
	}
}

func (e *examination) checkNodes(found *findings) {
	hashes := e.activity.RulesHashes
	found.ok("it is in use by %s; relay status says how that is going", english.Plural(len(hashes), "running node", ""))
	// Each format hashes the rules in its own way.
	if e.rules != nil && e.migrated() && slices.ContainsFunc(hashes, func(hash string) bool { return hash != e.rules.Hash }) {
		found.warn("a running node has other rules than the ones checked here", "If it should have these, see whether relay status reports a failed reload.")
	}
}

func (e *examination) checkServer(found *findings) {
	server, way := e.database.Server, "with no pooler in between"
	if server.Pooled {
		way = "through a pooler in session mode"
	}
	found.ok("PostgreSQL %s answers %s, and the role may use the schema %s", server.Version, way, server.Schema)
	if server.FreeConnections < db.NodeConnections {
		found.warn(fmt.Sprintf("the server has room for %d more connections, and another node may open %d", max(server.FreeConnections, 0), db.NodeConnections),
			"Raise max_connections, or the connection limit of the role or the database.")
	}
	if server.Exposed {
		found.warn("payloads cross the network to PostgreSQL without TLS", "Switch on ssl at the server, and add sslmode=verify-full to --db.")
	}
	if !server.Autovacuum {
		found.warn("autovacuum is off, so the relay's tables will grow and slow down", "Set autovacuum = on.")
	}
}

// checkFile reports whether the relay could write to its SQLite file.
func (e *examination) checkFile(found *findings) bool {
	path := e.config.DB
	info, err := os.Stat(path)
	exists := err == nil
	// SQLite makes its log beside the file.
	if err = mayWrite(filepath.Dir(path)); err == nil && exists {
		err = mayWrite(path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		found.fail("the folder "+filepath.Dir(path)+" does not exist", "Make it, or name another file with --db.")
	case err != nil:
		found.fail(err.Error(), "Run this as the relay's user. If that is this user, give it the file and its folder.")
	case !exists:
		found.ok("the SQLite file %s can be created", path)
	case info.Mode().Perm()&0o007 != 0 && runtime.GOOS != "windows":
		found.warn("every user of this machine has access to "+path+", and so to the payloads in it", "Run chmod 600 on it, and on its -wal and -shm files.")
	default:
		found.ok("the SQLite file %s can be read and written", path)
	}
	return err == nil
}

func (e *examination) checkDurability(_ context.Context, found *findings) {
	switch {
	case e.database == nil:
	case e.database.Server != nil:
		judgeServer(e.database.Server, found)
	default:
		if d, err := diskOf(filepath.Dir(e.config.DB)); err == nil {
			judgeDisk(d, found)
		}
	}
}

func judgeServer(server *db.Server, found *findings) {
	if !server.Fsync {
		found.fail("PostgreSQL has fsync off, so a power cut can lose webhooks that the relay has acknowledged", "Set fsync = on, and reload the server.")
	}
	if len(server.Unlogged) > 0 {
		found.fail("a crash would empty the unlogged tables "+strings.Join(server.Unlogged, ", "), "Run ALTER TABLE … SET LOGGED on each.")
	}
	if !server.FullPageWrites {
		found.warn("PostgreSQL has full_page_writes off, so a power cut can damage tables", "Set full_page_writes = on, unless the storage rules out torn pages, as ZFS does.")
	}
	if server.Replicas > 0 && !server.AwaitsReplica {
		found.warn("commits wait for no replica, so a failover can lose the last webhooks that the relay acknowledged",
			"If a replica may take over, name it in synchronous_standby_names, with synchronous_commit = on.")
	}
	switch {
	case len(*found) > 0:
	case server.SynchronousCommit:
		found.ok("PostgreSQL flushes each commit to disk")
	default:
		found.ok("PostgreSQL has synchronous_commit off, but the relay switches it on for its own commits")
	}
}

// disk is the file system under a folder.
type disk struct {
	kind diskKind
	free uint64
}

type diskKind int

const (
	ordinaryDisk diskKind = iota
	memoryDisk
	containerLayer
	networkDisk
)

func judgeDisk(d disk, found *findings) {
	switch d.kind {
	case memoryDisk:
		found.warn("the database is on a file system in memory, so a reboot loses every stored webhook", "Put --db on a disk.")
	case containerLayer:
		found.warn("the database is in a container's own layer, and goes when the container is replaced", "Put --db on a volume.")
	case networkDisk:
		found.warn("the database is on a network file system, where SQLite's locks and log are not safe", "Put --db on a local disk or a block volume, or use PostgreSQL.")
	}
	if d.free < leastFreeSpace {
		found.warn(fmt.Sprintf("the disk has only %s free, and the relay refuses webhooks once it is full", humanize.IBytes(d.free)), "Make room, or shorten --retention.")
	}
	if len(*found) == 0 {
		found.ok("the relay flushes each commit to a disk that has %s free", humanize.IBytes(d.free))
	}
}
