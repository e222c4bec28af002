package quota

import (
	"context"
	"errors"
	"io"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/store"
)

// limitedStore is the store that Service.Limit and Service.LimitShortLogs return.
type limitedStore struct {
	store.Store
	service        *Service
	repository     string
	namespace      namespaces.Identity
	isForShortLogs bool
}

func (s limitedStore) kindOf(key string, uploader store.Uploader) fileKind {
	switch {
	case s.isForShortLogs:
		return shortLog
	case keys.Parse(key).Class == keys.Log:
		return wholeLog
	case uploader == store.ManagerUploader:
		return managerFile
	default:
		return podFile
	}
}

// Put implements store.Store.
func (s limitedStore) Put(ctx context.Context, key string, body io.Reader, uploader store.Uploader) (int64, error) {
	kind := s.kindOf(key, uploader)
	budget := s.service.budgetFor(s.repository, s.namespace, kind)
	upload := &countingReader{
		body:     body,
		key:      key,
		accounts: budget.accounts,
		enforce:  func() error { return budget.enforce(ctx, usage{}) },
	}
	size, err := s.Store.Put(ctx, key, upload, uploader)
	for _, account := range budget.accounts {
		account.finish(key, err == nil)
	}
	// A file that may have replaced an earlier one is never deleted.
	isReplaceable := kind == wholeLog || keys.Parse(key).Class == keys.Checkpoint
	if err == nil && budget.policy != nil && s.service.options.HasPeers && !isReplaceable {
		err = s.service.keepIfItFits(ctx, budget.policy, s.Store, key)
	}
	return size, s.service.countRefusal(err)
}

// checkInterval is how many bytes of an upload are read between two checks of the limits.
const checkInterval = 256 << 10

// countingReader adds what is read from an upload's body to some accounts, and fails when that passes a limit.
type countingReader struct {
	body     io.Reader
	key      string
	accounts []*account
	enforce  func() error
	// uncounted is how many bytes have been read since the last check.
	uncounted int64
}

func (r *countingReader) Read(data []byte) (int, error) {
	count, err := r.body.Read(data)
	r.uncounted += int64(count)
	if r.uncounted < checkInterval && !errors.Is(err, io.EOF) {
		return count, err
	}
	for _, account := range r.accounts {
		account.grow(r.key, r.uncounted)
	}
	r.uncounted = 0
	if limitErr := r.enforce(); limitErr != nil {
		return 0, limitErr
	}
	return count, err
}
