package follow

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	// resumePause is the pause before a broken stream is opened again.
	resumePause = time.Second
	// A stream may outlast its container by up to maxGraces of streamGrace, for as long as each
	// brings a line. The last read gets what it missed.
	streamGrace = 200 * time.Millisecond
	maxGraces   = 100
	// maxSilence is how long the last read waits for a node that sends nothing.
	maxSilence = 10 * time.Second
	lastReads  = 3
)

var (
	errSilent = errors.New("the node did not answer")
	errLost   = errors.New("the node no longer has it")
)

// tail writes one container's log. It streams the log while the container runs, and then reads it once
// more, since the end of a stream does not prove that it was whole.
type tail struct {
	*logs
	pod types.NamespacedName
	// prefix begins each line, and stage is that without the item.
	prefix, stage string
	deleted       atomic.Bool
	container     string
	// emit is nil if the log is not wanted.
	emit func(line string)
	// shelf is where the log is archived, if it is.
	shelf *v1alpha1.StorageScope
	// unseen is true if the pod went before the container was seen to start, so that it may have no log.
	unseen bool
	// after is the tail of the step before, whose lines come first. It may be nil.
	after *tail
	// end says that the container will write no more.
	end        func()
	over, done chan struct{}
	flowing    atomic.Bool

	// A log can be asked for from a whole second on. since is the latest that a line has had, and
	// written counts the lines from then on, which the next read skips.
	since   time.Time
	written int
	// total counts all the lines written, and last is the latest of them.
	total int
	last  string
	// unfinished is the text after the last newline.
	unfinished string
}

func (t *tail) run(ctx context.Context) {
	defer close(t.done)
	if t.after != nil {
		<-t.after.done
	}
	if t.emit == nil {
		return
	}
	if t.unseen {
		if _, err := t.readArchive(ctx); err != nil && ctx.Err() == nil {
			t.warn(err)
		}
		return
	}
	whole := t.stream(ctx)
	err := t.readRest(ctx)
	if err != nil {
		found, archiveErr := t.readArchive(ctx)
		if found {
			return
		}
		err = cmp.Or(archiveErr, err)
	}
	if _, text := splitStamp(t.unfinished); text != "" {
		t.emit(text)
	}
	if err != nil && !whole && ctx.Err() == nil {
		t.warn(err)
	}
}

// stream follows the log until the container has ended, and reports whether it saw the log's end.
func (t *tail) stream(ctx context.Context) (whole bool) {
	select {
	case t.streams <- struct{}{}:
		defer func() { <-t.streams }()
	case <-t.over:
		return false
	case <-ctx.Done():
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		select {
		case <-t.over:
		case <-ctx.Done():
		}
		for graces := 0; ctx.Err() == nil && graces < maxGraces; graces++ {
			select {
			case <-time.After(streamGrace):
			case <-ctx.Done():
			}
			if !t.flowing.Swap(false) {
				return
			}
		}
	}()
	for wait := time.Duration(0); ; wait = resumePause {
		select {
		case <-t.over:
			return whole
		case <-ctx.Done():
			return whole
		case <-time.After(wait):
			whole = t.read(ctx, true, nil) == nil
		}
	}
}

func (t *tail) readRest(ctx context.Context) (err error) {
	select {
	case t.reads <- struct{}{}:
		defer func() { <-t.reads }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for try := range lastReads {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(try) * resumePause / 2):
		}
		reading, cancel := context.WithCancelCause(ctx)
		silence := time.AfterFunc(maxSilence, func() { cancel(errSilent) })
		err = t.read(reading, false, silence)
		silence.Stop()
		cancel(nil)
		if err != nil && errors.Is(context.Cause(reading), errSilent) {
			return errSilent
		}
		if err == nil || errors.Is(err, errLost) || t.deleted.Load() ||
			apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
			break
		}
	}
	return err
}

// read writes the lines that have not been written yet. If silence is given, it runs only while
// the node is being waited for, and not while a slow reader of the console is.
func (t *tail) read(ctx context.Context, follow bool, silence *time.Timer) error {
	options := &corev1.PodLogOptions{Container: t.container, Follow: follow, Timestamps: true}
	if !t.since.IsZero() {
		options.SinceTime = &metav1.Time{Time: t.since}
	}
	log, err := t.OpenLog(ctx, t.pod, options)
	if err != nil {
		return err
	}
	defer log.Close()
	lines := bufio.NewReader(log)
	for skip := t.written; ; {
		line, err := lines.ReadString('\n')
		// A node stores a long line in pieces, each with its own time, and stamps only the first. So a read from
		// some second on may begin with the end of a line that has been written.
		stamp, _ := splitStamp(line)
		remnant := options.SinceTime != nil && stamp.IsZero()
		if err != nil {
			return t.endRead(line, skip <= 0 && !remnant, err)
		}
		if silence != nil {
			silence.Stop()
		}
		if !remnant {
			if skip <= 0 {
				t.write(line)
			}
			skip--
		}
		if silence != nil {
			silence.Reset(maxSilence)
		}
	}
}

// endRead keeps the text after a read's last newline if it is new, and returns the error of the read, if it had one.
func (t *tail) endRead(rest string, isNew bool, err error) error {
	if protocol.IsKubeletError(rest) {
		return errLost
	}
	if isNew && len(rest) > len(t.unfinished) {
		t.unfinished = rest
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (t *tail) write(line string) {
	at, text := splitStamp(strings.TrimSuffix(line, "\n"))
	t.emit(text)
	t.unfinished = ""
	t.total++
	t.last = text
	t.flowing.Store(true)
	switch second := at.Truncate(time.Second); {
	case second.After(t.since):
		t.since, t.written = second, 1
	case second.Equal(t.since):
		t.written++
	}
}

// splitStamp parts a line from the time that the node put before it.
func splitStamp(line string) (time.Time, string) {
	stamp, text, _ := strings.Cut(line, " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return time.Time{}, line
	}
	return at, text
}
