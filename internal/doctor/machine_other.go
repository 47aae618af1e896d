//go:build !linux

package doctor

import (
	"errors"
	"io/fs"
	"os"
)

// mayWrite goes by the owner's permission alone.
func mayWrite(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm()&0o200 == 0 {
		return &fs.PathError{Op: "write to", Path: path, Err: fs.ErrPermission}
	}
	return err
}

func diskOf(string) (disk, error) { return disk{}, errors.ErrUnsupported }

func clockIsSynchronised() (bool, error) { return false, errors.ErrUnsupported }
