package retention

import (
	"context"
	"sync"
)

// lockKey names a folder or a cache entry in a repository.
type lockKey struct {
	repository string
	path       string
}

// keyLocks is a mutex for each key. Unlike with k8s.io/utils/keymutex, two keys never share a mutex and waiting can be
// cancelled. Both matter because a sweep holds its lock during slow requests to a bucket.
type keyLocks struct {
	mutex sync.Mutex
	// released has a channel for each key that is locked. The channel is closed when the key is unlocked.
	released map[lockKey]chan struct{}
}

func newKeyLocks() *keyLocks { return &keyLocks{released: map[lockKey]chan struct{}{}} }

// withLock calls do while it holds the lock for key.
func (l *keyLocks) withLock(ctx context.Context, key lockKey, do func() error) error {
	for {
		isLocked, released := l.tryLock(key)
		if isLocked {
			break
		}
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer l.unlock(key)
	return do()
}

// tryLock locks key if it is free. Otherwise it returns a channel to wait on before the next try.
func (l *keyLocks) tryLock(key lockKey) (isLocked bool, released <-chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if released, isTaken := l.released[key]; isTaken {
		return false, released
	}
	l.released[key] = make(chan struct{})
	return true, nil
}

func (l *keyLocks) unlock(key lockKey) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	close(l.released[key])
	delete(l.released, key)
}
