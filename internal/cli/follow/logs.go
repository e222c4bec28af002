package follow

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// maxStreams is how many logs are live at once. Any other waits for a turn, or for its pod's end.
	maxStreams = 32
	// maxReads is how many logs of pods that have ended are read at once. They have turns of their
	// own, so that pods which run for long do not hold them up.
	maxReads = 16
)

// logs is what the tails of one subject share.
type logs struct {
	Follower
	streams, reads chan struct{}
	// warned holds the stages that have had a warning, and "" once a deleted pod has.
	warned sync.Map
	// outageSince is when the gateway began to fail, or nil.
	outageSince atomic.Pointer[time.Time]
}

func newLogs(follower Follower) *logs {
	return &logs{Follower: follower, streams: make(chan struct{}, maxStreams), reads: make(chan struct{}, maxReads)}
}

func (l *logs) newTail(pod types.NamespacedName, prefix, stage string) *tail {
	over := make(chan struct{})
	return &tail{
		logs: l, pod: pod, prefix: prefix, stage: stage,
		end: sync.OnceFunc(func() { close(over) }), over: over, done: make(chan struct{}),
	}
}

// warn says that a log may be incomplete. What befalls one pod of a loop tends to befall them all.
func (t *tail) warn(err error) {
	key, text := t.stage, fmt.Sprintf("%s the log of pod %s may be incomplete: %v", t.prefix, t.pod.Name, err)
	if (t.deleted.Load() || apierrors.IsNotFound(err)) && !errors.Is(err, errArchive) {
		key, text = "", fmt.Sprintf("%s pod %s was deleted before its log was read to the end, "+
			"and the log is not archived; others may be cut short too", t.prefix, t.pod.Name)
	}
	if _, again := t.warned.LoadOrStore(key, true); !again {
		t.Console.Warn(text)
	}
}
