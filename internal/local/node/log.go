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

// timestampLayout is the kubelet's format. In UTC it has a fixed width, so timestamps can be compared as text.
const timestampLayout = "2006-01-02T15:04:05.000000000Z "

func formatTimestamp(at time.Time) []byte { return at.UTC().AppendFormat(nil, timestampLayout) }

// containerLog is a container's output, kept in a file that readers can follow. Each line starts with a timestamp.
type containerLog struct {
	path string
	// complete is closed once nothing more will be written to the file.
	complete chan struct{}

	mutex sync.Mutex
	// appended is closed after each write, and replaced by a new channel.
	appended chan struct{}
}

func newContainerLog(path string) *containerLog {
	return &containerLog{path: path, complete: make(chan struct{}), appended: make(chan struct{})}
}

// record copies output into the log in the background, until a read or a write fails.
func (l *containerLog) record(output io.ReadCloser) error {
	file, err := os.Create(l.path)
	if err != nil {
		return err
	}
	go func() {
		defer close(l.complete)
		defer file.Close()
		defer output.Close()
		chunk := make([]byte, 64<<10)
		inLine := false // This is true while the last line that was written has no newline yet.
		for {
			size, err := output.Read(chunk)
			if err != nil {
				return
			}
			var stamped []byte
			now := formatTimestamp(time.Now())
			for line := range bytes.Lines(chunk[:size]) {
				if !inLine {
					stamped = append(stamped, now...)
				}
				stamped = append(stamped, line...)
				inLine = line[len(line)-1] != '\n'
			}
			if _, err := file.Write(stamped); err != nil {
				return
			}
			l.notifyAppended()
		}
	}()
	return nil
}

func (l *containerLog) notifyAppended() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	close(l.appended)
	l.appended = make(chan struct{})
}

// nextAppend returns a channel that is closed at the next write.
func (l *containerLog) nextAppend() <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.appended
}

// logQuery selects a part of a log.
type logQuery struct {
	// follow, if set, makes the query wait for more output until the log is complete. It is called before each wait, to
	// flush the response.
	follow     func() error
	timestamps bool
	since      time.Time
	// tailLines is the number of lines to return from the end. A negative number means all lines.
	tailLines  int64
	limitBytes int64
}

func wholeLog() logQuery { return logQuery{tailLines: -1, limitBytes: math.MaxInt64} }

// writeTo writes the part of the log that query selects to out.
func (l *containerLog) writeTo(ctx context.Context, out io.Writer, query logQuery) error {
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The container never ran.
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
		source = followingReader{log: l, file: file, beforeWait: query.follow, stop: ctx.Done()}
	}
	return copyLines(out, bufio.NewReader(source), query)
}

// copyLines copies timestamped lines to out, and applies the query's since, timestamps and limitBytes.
func copyLines(out io.Writer, lines *bufio.Reader, query logQuery) error {
	since := formatTimestamp(query.since)
	remaining := query.limitBytes
	// A line that is longer than the reader's buffer arrives in several pieces. Only the first has a timestamp.
	inLine := false
	selected := false
	for remaining > 0 {
		piece, readErr := lines.ReadSlice('\n')
		if !inLine {
			selected = bytes.Compare(piece, since) >= 0
			if !query.timestamps {
				piece = piece[min(len(piece), len(timestampLayout)):]
			}
		}
		if selected {
			size, err := out.Write(piece[:min(int64(len(piece)), remaining)])
			if err != nil {
				return err
			}
			remaining -= int64(size)
		}
		inLine = errors.Is(readErr, bufio.ErrBufferFull)
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil && !inLine {
			return readErr
		}
	}
	return nil
}

// followingReader reads a log's file. At the end of the file it waits for more, until the log is complete.
type followingReader struct {
	log        *containerLog
	file       *os.File
	beforeWait func() error
	stop       <-chan struct{}
}

func (f followingReader) Read(buffer []byte) (int, error) {
	for {
		// These are read before the file, so that a write in between is not missed.
		appended := f.log.nextAppend()
		isComplete := isClosed(f.log.complete)
		size, err := f.file.Read(buffer)
		if isComplete || !errors.Is(err, io.EOF) {
			return size, err
		}
		if err := f.beforeWait(); err != nil {
			return 0, err
		}
		select {
		case <-appended:
		case <-f.log.complete:
		case <-f.stop:
			return 0, io.EOF
		}
	}
}

// seekTail moves to the start of the file's last lines.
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

// tail returns the log's last lines, shortened to their last size bytes. It returns "" if the log cannot be read.
func (l *containerLog) tail(ctx context.Context, lines int64, size int) string {
	var text bytes.Buffer
	query := wholeLog()
	query.tailLines = lines
	if err := l.writeTo(ctx, &text, query); err != nil {
		return ""
	}
	return string(text.Bytes()[max(0, text.Len()-size):])
}
