package follow

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/view/runlog"
)

const (
	// maxStreams is how many logs are streamed at once. Another log waits until a stream is free, or until its
	// container has ended and it can be read in one piece.
	maxStreams = 32
	// maxFinalReads is how many logs of ended containers are read at once. They have a limit of their own, so that
	// long-running pods cannot hold them up.
	maxFinalReads = 16
	// deletedPodWarningKey is the key in tailGroup.warned of the one warning about deleted pods.
	deletedPodWarningKey = ""
)

// tailGroup is what all the log tails of one session share. It is safe for concurrent use.
type tailGroup struct {
	console     *console.Console
	openLog     runlog.PodLogOpener
	openArchive runlog.ArchiveOpener

	// streams holds a token for each open stream. It is a channel, because a tail waits for it in a select.
	streams    chan struct{}
	finalReads *semaphore.Weighted
	// warned holds the prefixes of the stages that have had a warning.
	warned sync.Map
	// gatewayDownSince is when the gateway began to fail. It is nil while the gateway works.
	gatewayDownSince atomic.Pointer[time.Time]
}

func newTailGroup(follower Follower) *tailGroup {
	return &tailGroup{
		console:     follower.Console,
		openLog:     follower.OpenLog,
		openArchive: follower.OpenArchive,
		streams:     make(chan struct{}, maxStreams),
		finalReads:  semaphore.NewWeighted(maxFinalReads),
	}
}

func (g *tailGroup) newTail(pod types.NamespacedName, container string) *logTail {
	containerEnded := make(chan struct{})
	return &logTail{
		group:              g,
		pod:                pod,
		container:          container,
		containerEnded:     containerEnded,
		markContainerEnded: sync.OnceFunc(func() { close(containerEnded) }),
		done:               make(chan struct{}),
	}
}

// warnIncomplete warns that a tail's log may be incomplete. It warns once for each stage, and once for all deleted
// pods, because what happens to one pod of a loop tends to happen to all of them.
func (g *tailGroup) warnIncomplete(tail *logTail, err error) {
	key := tail.stagePrefix
	warning := fmt.Sprintf("%s the log of pod %s may be incomplete: %v", tail.prefix, tail.pod.Name, err)
	isPodDeleted := tail.podDeleted.Load() || apierrors.IsNotFound(err)
	if isPodDeleted && !errors.Is(err, errReadingArchive) {
		key = deletedPodWarningKey
		warning = fmt.Sprintf("%s pod %s was deleted before its log was read to the end, "+
			"and the log is not archived; others may be cut short too", tail.prefix, tail.pod.Name)
	}
	_, alreadyWarned := g.warned.LoadOrStore(key, true)
	if !alreadyWarned {
		g.console.Warn(warning)
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
