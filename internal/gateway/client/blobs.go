package client

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"

	"windlass.dev/windlass/internal/gateway/protocol"
)

var errAbandoned = errors.New("the request has ended")

// digest counts and hashes a stream.
type digest struct {
	hash hash.Hash
	size int64
}

func (d *digest) Write(data []byte) (int, error) {
	d.size += int64(len(data))
	return d.hash.Write(data)
}

func (d *digest) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }

// Put stores what write writes, and calls it anew for each try. An error of its own is returned as
// it is, and leaves nothing stored. What is retained outlives the place's owner.
func (c *Client) Put(ctx context.Context, place protocol.Scope, retain bool, write func(io.Writer) error) (blob protocol.Blob, err error) {
	err = c.persist(ctx, func() error {
		blob, err = c.put(ctx, place, retain, write)
		return err
	})
	return blob, err
}

// PutBytes is Put for what is in memory.
func (c *Client) PutBytes(ctx context.Context, place protocol.Scope, data []byte) (protocol.Blob, error) {
	return c.Put(ctx, place, false, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func (c *Client) put(ctx context.Context, place protocol.Scope, retain bool, write func(io.Writer) error) (protocol.Blob, error) {
	body, pipe := io.Pipe()
	// The transport would close the pipe with an error that cannot be told from the writer's own.
	request, err := c.request(ctx, http.MethodPost, io.NopCloser(body), "blobs", place.Repository, place.Namespace, place.Owner)
	if err != nil {
		return protocol.Blob{}, err
	}
	request.Header.Set("Expect", "100-continue")
	if retain {
		request.URL.RawQuery = "retain=true"
	}
	sent, written := &upload{digest: digest{hash: sha256.New()}, pipe: pipe}, make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(sent, bufferSize)
		err := write(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		pipe.CloseWithError(err) // an error cuts the request short, so the gateway keeps nothing
		written <- err
	}()
	stored, err := answer[protocol.ObjectInfo](c, request)
	body.CloseWithError(errAbandoned)
	writeErr := <-written
	switch {
	case writeErr != nil && !sent.abandoned:
		return protocol.Blob{}, writeErr
	case err != nil:
		return protocol.Blob{}, err
	case writeErr != nil || stored.Size != sent.size:
		return protocol.Blob{}, &UnavailableError{fmt.Errorf("it stored %d bytes of %d", stored.Size, sent.size)}
	}
	return protocol.Blob{Repository: place.Repository, Key: stored.Key, Size: sent.size, SHA256: sent.sum()}, nil
}

// upload hashes what the request takes.
type upload struct {
	digest
	pipe *io.PipeWriter
	// abandoned is set if the request has ended first. Whatever the writer then returns is only a consequence.
	abandoned bool
}

func (u *upload) Write(data []byte) (int, error) {
	if _, err := u.pipe.Write(data); err != nil {
		u.abandoned = true
		return 0, err
	}
	return u.digest.Write(data)
}

// Get hands a blob to read as a stream, which resumes where a connection broke. It is whole only if
// Get returns nil: what read leaves unread is checked too.
func (c *Client) Get(ctx context.Context, blob protocol.Blob, read func(io.Reader) error) error {
	stream := &download{digest: digest{hash: sha256.New()}, blob: blob}
	stream.persist = func(try func() error) error { return c.persist(ctx, try) }
	stream.open = func() (io.ReadCloser, error) { return c.open(ctx, blob, stream.size) }
	defer stream.close()
	buffered := bufio.NewReaderSize(stream, bufferSize)
	err := read(buffered)
	if err == nil {
		_, err = io.Copy(io.Discard, buffered)
	}
	if stream.failure != nil { // it is the cause of whatever read has made of it
		return stream.failure
	}
	return err
}

// GetBytes is Get into memory. The caller bounds the blob's size.
func (c *Client) GetBytes(ctx context.Context, blob protocol.Blob) ([]byte, error) {
	data := make([]byte, max(0, blob.Size))
	return data, c.Get(ctx, blob, func(r io.Reader) error {
		_, err := io.ReadFull(r, data)
		return err
	})
}

func (c *Client) open(ctx context.Context, blob protocol.Blob, offset int64) (io.ReadCloser, error) {
	request, err := c.request(ctx, http.MethodGet, nil, "blobs", blob.Repository, blob.Key)
	if err != nil {
		return nil, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := c.send(request)
	if err != nil {
		return nil, err
	}
	if has := offset + response.ContentLength; has != blob.Size {
		return nil, errors.Join(fmt.Errorf("the stored copy is damaged: it has %d bytes, and not %d", has, blob.Size), response.Body.Close())
	}
	return response.Body, nil
}

type download struct {
	digest
	blob    protocol.Blob
	open    func() (io.ReadCloser, error)
	persist func(func() error) error
	body    io.ReadCloser
	failure error
}

func (d *download) Read(data []byte) (n int, _ error) {
	switch {
	case d.failure != nil || len(data) == 0:
	case d.size < d.blob.Size:
		d.failure = d.persist(func() (err error) {
			n, err = d.next(data)
			return err
		})
	case d.sum() != d.blob.SHA256:
		d.failure = errors.New("the stored copy is damaged: its checksum is wrong")
	default:
		return 0, io.EOF
	}
	return n, d.failure
}

func (d *download) next(data []byte) (n int, err error) {
	if d.body == nil {
		if d.body, err = d.open(); err != nil {
			return 0, err
		}
	}
	if n, err = d.body.Read(data); err != nil {
		d.close()
	}
	if n == 0 && err != nil {
		return 0, &UnavailableError{err}
	}
	return d.Write(data[:n])
}

func (d *download) close() {
	if d.body != nil {
		_ = d.body.Close() // it was only read
		d.body = nil
	}
}
