package doctor

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// mayWrite asks the kernel, so that no file is made to find out.
func mayWrite(path string) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return &fs.PathError{Op: "write to", Path: path, Err: err}
	}
	return nil
}

func diskOf(folder string) (disk, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(folder, &stat)
	d := disk{free: stat.Bavail * uint64(stat.Bsize)}
	switch stat.Type {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC:
		d.kind = memoryDisk
	case unix.OVERLAYFS_SUPER_MAGIC:
		d.kind = containerLayer
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC:
		d.kind = networkDisk
	}
	return d, err
}

// clockIsSynchronised asks whether a time service is steering the clock. With no modes set, the call only reads.
func clockIsSynchronised() (bool, error) {
	state, err := unix.Adjtimex(&unix.Timex{})
	return state != unix.TIME_ERROR, err
}
