package node

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"
	"time"
)

// stampLayout is the kubelet's. In UTC it has a fixed width, and sorts as text.
const stampLayout = "2006-01-02T15:04:05.000000000Z "

func stamp(at time.Time) []byte { return at.UTC().AppendFormat(nil, stampLayout) }

// log is a container's output, in a file that can be followed. Each line starts with its time.
type log struct {
	path string
	// closed is closed once the file is whole.
	closed chan struct{}

	mutex sync.Mutex
	// grown is closed, and replaced, at each write.
	grown chan struct{}
}

func newLog(path string) *log {
	return &log{path: path, closed: make(chan struct{}), grown: make(chan struct{})}
}

// record copies output into the log in the background, until a read or a write fails.
func (l *log) record(output io.ReadCloser) error {
	file, err := os.Create(l.path)
	if err != nil {
		return err
	}
	go func() {
		defer close(l.closed)
		defer file.Close()
		defer output.Close()
		chunk, inLine := make([]byte, 64<<10), false
		for {
			size, err := output.Read(chunk)
			if err != nil {
				return
			}
			var stamped []byte
			now := stamp(time.Now())
			for line := range bytes.Lines(chunk[:size]) {
				if !inLine {
					stamped = append(stamped, now...)
				}
				stamped, inLine = append(stamped, line...), line[len(line)-1] != '\n'
			}
			if _, err := file.Write(stamped); err != nil {
				return
			}
			l.announce()
		}
	}()
	return nil
}

func (l *log) announce() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	close(l.grown)
	l.grown = make(chan struct{})
}

func (l *log) growth() <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.grown
}

// logQuery is the part of a log that is asked for.
type logQuery struct {
	// follow, if set, has the query wait for more until the log is whole. It is called before each wait.
	follow     func() error
	timestamps bool
	since      time.Time
	// tailLines is negative for all of them.
	tailLines  int64
	limitBytes int64
}

func wholeLog() logQuery { return logQuery{tailLines: -1, limitBytes: math.MaxInt64} }

// send writes a part of the log to out.
func (l *log) send(ctx context.Context, out io.Writer, query logQuery) error {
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
	var source io.Reader = file
	if query.follow != nil {
		source = follower{log: l, file: file, beforeWait: query.follow, stop: ctx.Done()}
	}
	lines, since := bufio.NewReader(source), stamp(query.since)
	for left, inLine, wanted := query.limitBytes, false, false; left > 0; {
		piece, err := lines.ReadSlice('\n')
		if !inLine {
			wanted = bytes.Compare(piece, since) >= 0
			if !query.timestamps {
				piece = piece[min(len(piece), len(stampLayout)):]
			}
		}
		if wanted {
			size, err := out.Write(piece[:min(int64(len(piece)), left)])
			if err != nil {
				return err
			}
			left -= int64(size)
		}
		if inLine = errors.Is(err, bufio.ErrBufferFull); errors.Is(err, io.EOF) {
			break
		} else if err != nil && !inLine {
			return err
		}
	}
	return nil
}

// follower reads a log's file, and waits at its end for as long as it may grow.
type follower struct {
	log        *log
	file       *os.File
	beforeWait func() error
	stop       <-chan struct{}
}

func (f follower) Read(buffer []byte) (int, error) {
	for {
		grown, whole := f.log.growth(), isClosed(f.log.closed)
		if size, err := f.file.Read(buffer); whole || !errors.Is(err, io.EOF) {
			return size, err
		}
		if err := f.beforeWait(); err != nil {
			return 0, err
		}
		select {
		case <-grown:
		case <-f.log.closed:
		case <-f.stop:
			return 0, io.EOF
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

// end returns the text of the log's last lines, cut to its last bytes, and nothing if it cannot be read.
func (l *log) end(ctx context.Context, lines int64, size int) string {
	var text bytes.Buffer
	query := wholeLog()
	query.tailLines = lines
	if err := l.send(ctx, &text, query); err != nil {
		return ""
	}
	return string(text.Bytes()[max(0, text.Len()-size):])
}
