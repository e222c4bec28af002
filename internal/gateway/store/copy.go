package store

import (
	"errors"
	"io"
	"sync"
)

type copyBuffer [128 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// Copy is like io.Copy, but it returns the reader's and the writer's errors separately. It also fills its buffer before
// each write, because a TLS connection returns only 16 KiB for each read.
func Copy(dst io.Writer, src io.Reader) (size int64, readErr, writeErr error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	for readErr == nil && writeErr == nil {
		var count int
		count, readErr = fill(buffer[:], src)
		if count > 0 {
			count, writeErr = dst.Write(buffer[:count])
			size += int64(count)
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return size, readErr, writeErr
}

// fill reads until buffer is full or src returns an error, which may be io.EOF. io.ReadFull cannot be used for this.
// It reports a short stream as io.ErrUnexpectedEOF, and that is also the error of a request that was cut off.
func fill(buffer []byte, src io.Reader) (size int, err error) {
	for size < len(buffer) && err == nil {
		var count int
		count, err = src.Read(buffer[size:])
		size += count
	}
	return size, err
}
