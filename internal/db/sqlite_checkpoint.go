package db

import (
	"database/sql"
	"errors"
	"os"
	"sync"
)

const (
	// checkpointPages is how much of the log is worth copying, and commitsPerLook how often that is looked at.
	checkpointPages = 2048
	commitsPerLook  = 8
)

// checkpointer copies the write-ahead log into the file, and flushes that, beside the commits.
//
// The writer's own checkpoint still ends each log, and alone is enough for
// safety. But it stops every write, and now finds little left to do.
type checkpointer struct {
	pool *sql.DB
	// file is for flushing, which SQLite leaves to the checkpoint that reaches the log's end.
	file *os.File

	commits int
	look    chan struct{}
	// busy is held during a checkpoint, which would make another fail.
	busy    sync.Mutex
	stopped sync.WaitGroup
}

func startCheckpointer(path string) (*checkpointer, error) {
	pool, err := sqlitePool(path, sqliteCheckpointOptions, 1)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	c := &checkpointer{pool: pool, file: file, look: make(chan struct{}, 1)}
	c.stopped.Go(func() {
		for range c.look {
			_ = c.checkpoint() // trouble with the disk also meets the writer, which reports it
		}
	})
	return c, nil
}

// committed is for the writer to call.
func (c *checkpointer) committed() {
	if c.commits++; c.commits%commitsPerLook == 0 {
		select {
		case c.look <- struct{}{}:
		default:
		}
	}
}

func (c *checkpointer) checkpoint() error {
	c.busy.Lock()
	defer c.busy.Unlock()
	var blocked, pages, copied int
	if err := c.pool.QueryRow(`PRAGMA wal_checkpoint(NOOP)`).Scan(&blocked, &pages, &copied); err != nil || pages-copied < checkpointPages {
		return err
	}
	if _, err := c.pool.Exec(`PRAGMA wal_checkpoint(PASSIVE)`); err != nil {
		return err
	}
	return c.file.Sync()
}

// stop leaves the file open: closing it drops every POSIX lock that the process has on it.
func (c *checkpointer) stop() error {
	close(c.look)
	c.stopped.Wait()
	return c.pool.Close()
}
