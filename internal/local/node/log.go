package node

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

// log is a container's output, in a file that can be followed.
type log struct {
	path string
	file *os.File
	// closed is closed once the file is whole.
	closed chan struct{}

	mutex sync.Mutex
	// grown is closed, and replaced, at each write.
	grown chan struct{}
}

func newLog(path string) *log {
	return &log{path: path, closed: make(chan struct{}), grown: make(chan struct{})}
}

// record copies output into the log in the background, until it ends.
func (l *log) record(output io.ReadCloser) (err error) {
	if l.file, err = os.Create(l.path); err != nil {
		return err
	}
	go func() {
		defer close(l.closed)
		defer l.file.Close()
		defer output.Close()
		_, _ = io.Copy(l, output) // it ends by EOF, by the deadline, or with the disk full
	}()
	return nil
}

func (l *log) Write(data []byte) (int, error) {
	size, err := l.file.Write(data)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	close(l.grown)
	l.grown = make(chan struct{})
	return size, err
}

func (l *log) growth() <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.grown
}

// logQuery is the part of a log that is asked for.
type logQuery struct {
	follow bool
	// tailLines is negative for all of them.
	tailLines, limitBytes int64
}

// send writes a part of the log to out, and calls flush before each wait for more.
func (l *log) send(ctx context.Context, out io.Writer, flush func() error, query logQuery) error {
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the container never ran
	} else if err != nil {
		return err
	}
	defer file.Close()
	if query.tailLines >= 0 {
		if err := seekTail(file, query.tailLines); err != nil {
			return err
		}
	}
	rest := &io.LimitedReader{R: file, N: query.limitBytes}
	for {
		grown, whole := l.growth(), isClosed(l.closed)
		if _, err := io.Copy(out, rest); err != nil || whole || !query.follow || rest.N == 0 {
			return err
		}
		if err := flush(); err != nil {
			return err
		}
		select {
		case <-grown:
		case <-l.closed:
		case <-ctx.Done():
			return nil
		}
	}
}

// seekTail moves to the start of a file's last lines.
func seekTail(file *os.File, lines int64) error {
	content, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	start := len(content)
	for ; lines > 0 && start > 0; lines-- {
		start = bytes.LastIndexByte(content[:start-1], '\n') + 1
	}
	_, err = file.Seek(int64(start), io.SeekStart)
	return err
}
