package admin

import (
	"bufio"
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"relay/internal/auth"
)

// backupPatience is how long a caller may stop reading. The write-ahead log grows until its snapshot ends.
const backupPatience = 30 * time.Second

func init() {
	handleDownload(auth.Backup, "GET /backup", "Download a consistent copy of the SQLite database.", "application/vnd.sqlite3", (*api).backup)
}

func (a *api) backup(w http.ResponseWriter, r *http.Request) error {
	snapshot, err := a.service.Backup(r.Context())
	if err != nil {
		return err
	}
	defer snapshot.Close()
	// The length is how the caller tells a whole file from one that broke off.
	w.Header().Set("Content-Length", strconv.FormatInt(snapshot.Size, 10))
	out := bufio.NewWriterSize(impatientWriter{w, r.Context()}, 256<<10)
	if _, err = snapshot.WriteTo(out); err == nil {
		err = out.Flush()
	}
	if err != nil {
		a.logger.Warn("a backup broke off", "error", err)
	}
	return nil
}

// impatientWriter fails if the caller stops reading for backupPatience, or if ctx ends, as it does when their key is revoked.
type impatientWriter struct {
	http.ResponseWriter
	ctx context.Context
}

func (w impatientWriter) Write(data []byte) (int, error) {
	if err := cmp.Or(context.Cause(w.ctx), http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupPatience))); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}
