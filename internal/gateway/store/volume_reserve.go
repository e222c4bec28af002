package store

import (
	"io"
	"syscall"
)

// A volume that is shared with history keeps one twentieth of the disk free, but no more than maxReserve bytes.
const (
	reserveDivisor = 20
	maxReserve     = 256 << 20
)

// reserveWriter fails with ENOSPC when a write would use the space that is reserved for history.
//
// A pod's upload has to leave twice as much. The difference is for logs, because a run that has filled the volume is
// not deleted until its logs have been archived.
type reserveWriter struct {
	writer   io.Writer
	dir      string
	uploader Uploader
}

func (w reserveWriter) Write(data []byte) (int, error) {
	if !w.hasRoomFor(uint64(len(data))) {
		return 0, syscall.ENOSPC
	}
	return w.writer.Write(data)
}

func (w reserveWriter) hasRoomFor(size uint64) bool {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(w.dir, &disk); err != nil || disk.Blocks == 0 {
		return true // Some file systems do not report their size.
	}
	blockSize := uint64(disk.Bsize)
	reserve := min(maxReserve, disk.Blocks*blockSize/reserveDivisor)
	if w.uploader == PodUploader {
		reserve *= 2
	}
	return disk.Bavail*blockSize >= reserve+size
}
