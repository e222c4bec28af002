package local

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	startTimeout      = time.Minute
	startPollInterval = 10 * time.Millisecond
)

// pollUntil waits for a step of the startup that cannot be watched.
func pollUntil(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, startPollInterval, startTimeout, true, done)
}

// backgroundTask is a controller-runtime manager or a server that runs in its own goroutine. Stopping a nil
// backgroundTask does nothing.
type backgroundTask struct {
	cancel context.CancelFunc
	// done is closed once the task has ended and err is set.
	done chan struct{}
	err  error
}

// startInBackground calls run in a goroutine. Only stop and signalStop cancel its context, and ctx does not.
func startInBackground(ctx context.Context, run func(context.Context) error) *backgroundTask {
	taskCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	task := &backgroundTask{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(task.done)
		task.err = run(taskCtx)
	}()
	return task
}

// startAndWait starts a manager in the background, and waits until it has started its controllers and isReady returns
// true. Cancelling ctx ends only the wait.
func startAndWait(ctx context.Context, mgr ctrlmanager.Manager, isReady func() bool) (*backgroundTask, error) {
	task := startInBackground(ctx, mgr.Start)
	err := pollUntil(ctx, func(context.Context) (bool, error) {
		select {
		case <-task.done:
			return false, errors.New("it ended at once")
		case <-mgr.Elected():
			return isReady(), nil
		default:
			return false, nil
		}
	})
	if err != nil {
		return nil, errors.Join(err, task.stop())
	}
	return task, nil
}

// signalStop tells the task to stop, and does not wait for it.
func (t *backgroundTask) signalStop() {
	if t != nil {
		t.cancel()
	}
}

// stop stops the task, waits for it, and returns its error.
func (t *backgroundTask) stop() error {
	if t == nil {
		return nil
	}
	t.cancel()
	<-t.done
	return t.err
}
