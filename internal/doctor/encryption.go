package doctor

import (
	"context"
	"errors"
	"strings"

	"relay/internal/store"
)

func (e *examination) checkEncryption(ctx context.Context, found *findings) {
	keys := e.config.EncryptionKeys
	switch {
	case e.database == nil:
	case e.migrated():
		ctx, cancel := context.WithTimeout(ctx, e.timeout)
		defer cancel()
		report, err := store.CheckKeys(ctx, e.database.Read, keys)
		if _, missing := errors.AsType[*store.MissingKeysError](err); missing {
			found.fail(err.Error(), "The relay will not start without it. Keep the older keys in the list, after the newest.")
		} else if err != nil {
			found.fail("the list of keys cannot be read: "+err.Error(), "Check the database's own log.")
		} else {
			judgeKeys(report, e.running(), found)
		}
	case len(keys) == 0:
		found.ok(unencrypted)
	case e.database.Format == 0:
		found.ok("payloads will be encrypted under the key %s", keys[0])
	default:
		found.warn("the payloads that are stored already are not encrypted", "Start the relay with this key, and then run relay rekey.")
	}
}

const unencrypted = "it is off; --encryption-key would encrypt stored payloads"

func judgeKeys(report store.KeyReport, running bool, found *findings) {
	switch {
	case report.Newest == store.NoKey:
		found.ok(unencrypted)
		return
	case report.Writing == report.Newest:
		found.ok("new payloads are encrypted under the key %s", report.Newest)
	case running && len(report.Lacking) > 0:
		found.warn("the key "+report.Newest+" is not in use, since these nodes do not list it first: "+strings.Join(report.Lacking, ", "),
			"Restart them with it, and then run relay rekey.")
	default:
		found.warn("nothing is encrypted under the key "+report.Newest+" yet", "Start the relay with it, and then run relay rekey.")
	}
	if len(report.Older) > 0 {
		found.warn("some stored payloads may be unencrypted, or under an older key", "Run relay rekey.")
	}
	if len(report.Droppable) > 0 {
		found.ok("the database no longer needs the key %s, though older backups may", strings.Join(report.Droppable, ", "))
	}
}
