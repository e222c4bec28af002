package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"windlass.dev/windlass/internal/gateway/protocol"
)

var errRequestEnded = errors.New("the request has ended")

// Put stores what write writes as a new blob. If retain is true, the blob outlives the scope's owner.
//
// Each retry calls write again, so it must be able to produce the content more than once. If write fails, nothing is
// stored and Put returns that error unchanged.
func (c *Client) Put(
	ctx context.Context, scope protocol.Scope, retain bool, write func(io.Writer) error,
) (protocol.Blob, error) {
	var blob protocol.Blob
	err := c.retry(ctx, func() (err error) {
		blob, err = c.putOnce(ctx, scope, retain, write)
		return err
	})
	return blob, err
}

// PutBytes stores data as a new blob that is deleted with the scope's owner.
func (c *Client) PutBytes(ctx context.Context, scope protocol.Scope, data []byte) (protocol.Blob, error) {
	return c.Put(ctx, scope, false, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// putOnce runs write in a goroutine, and streams its output to the gateway through a pipe.
func (c *Client) putOnce(
	ctx context.Context, scope protocol.Scope, retain bool, write func(io.Writer) error,
) (protocol.Blob, error) {
	pipeReader, pipeWriter := io.Pipe()
	// The transport must not close the pipe. The error that write would then get could not be told from its own.
	body := io.NopCloser(pipeReader)
	request, err := c.newRequest(ctx, http.MethodPost, body, "blobs", scope.Repository, scope.Namespace, scope.Owner)
	if err != nil {
		return protocol.Blob{}, err
	}
	request.Header.Set("Expect", "100-continue")
	if retain {
		request.URL.RawQuery = "retain=true"
	}

	upload := &uploadWriter{pipe: pipeWriter, sent: newChecksum()}
	writeResult := make(chan error, 1)
	go func() { writeResult <- upload.run(write) }()
	stored, requestErr := sendAndDecode[protocol.ObjectInfo](c, request)
	pipeReader.CloseWithError(errRequestEnded)
	writeErr := <-writeResult

	switch {
	case writeErr != nil && !upload.requestEndedFirst:
		return protocol.Blob{}, writeErr
	case requestErr != nil:
		return protocol.Blob{}, requestErr
	case writeErr != nil || stored.Size != upload.sent.size:
		cause := fmt.Errorf("it stored %d bytes of %d", stored.Size, upload.sent.size)
		return protocol.Blob{}, &UnavailableError{Cause: cause}
	}
	return protocol.Blob{
		Repository: scope.Repository,
		Key:        stored.Key,
		Size:       upload.sent.size,
		SHA256:     upload.sent.String(),
	}, nil
}

// uploadWriter writes to the body of a request, and keeps a checksum of what the request has taken.
type uploadWriter struct {
	pipe *io.PipeWriter
	sent *checksum
	// requestEndedFirst is true if the request ended while there was more to write. Any error from the caller's write
	// function is then only a consequence, and the request's error is the cause.
	requestEndedFirst bool
}

// run calls write and then ends the request's body.
func (u *uploadWriter) run(write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(u, bufferSize)
	err := write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	// Closing with an error aborts the request, so the gateway stores nothing.
	u.pipe.CloseWithError(err)
	return err
}

func (u *uploadWriter) Write(data []byte) (int, error) {
	if _, err := u.pipe.Write(data); err != nil {
		u.requestEndedFirst = true
		return 0, err
	}
	return u.sent.Write(data)
}
