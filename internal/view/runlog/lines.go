package runlog

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// ForEachLine calls emit with each line of a log, without its newline. Unlike bufio.Scanner, it has no limit on the
// length of a line.
func ForEachLine(log io.Reader, emit func(string)) error {
	buffered := bufio.NewReader(log)
	for {
		line, err := buffered.ReadString('\n')
		if line != "" {
			emit(strings.TrimSuffix(line, "\n"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// emitTail emits the last count lines of a log, or all of them if count is 0.
func emitTail(log io.Reader, count int, emit func(string)) error {
	if count == 0 {
		return ForEachLine(log, emit)
	}
	var tail []string
	err := ForEachLine(log, func(line string) {
		if len(tail) == count {
			tail = tail[1:]
		}
		tail = append(tail, line)
	})
	for _, line := range tail {
		emit(line)
	}
	return err
}
