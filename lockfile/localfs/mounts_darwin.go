package localfs

import "golang.org/x/sys/unix"

// listMounts waits for no file system.
func listMounts() (mounts []mount, _ error) {
	n, err := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	if err != nil {
		return nil, err
	}
	list := make([]unix.Statfs_t, n+8) // more may have come since
	if n, err = unix.Getfsstat(list, unix.MNT_NOWAIT); err != nil {
		return nil, err
	}
	for _, m := range list[:min(n, len(list))] {
		point, kind := unix.ByteSliceToString(m.Mntonname[:]), unix.ByteSliceToString(m.Fstypename[:])
		mounts = append(mounts, mount{point, kind})
	}
	return mounts, nil
}
