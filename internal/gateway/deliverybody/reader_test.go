package deliverybody

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/protocol"
)

func read(reader *Reader, announced int64, body io.Reader, use func([]byte) error) error {
	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/", body)
	request.ContentLength = announced
	return reader.Read(httptest.NewRecorder(), request, use)
}

func ignore([]byte) error { return nil }

func TestABodyArrivesWholeOrNotAtAll(t *testing.T) {
	g := NewWithT(t)
	reader := NewReader()
	sizes := []int{0, 1, initialBufferSize, initialBufferSize + 1, MaxSmallSize, MaxSmallSize + 1, MaxSize}
	for _, size := range sizes {
		var got string
		sent := strings.Repeat("abc", size/3+1)[:size]
		keepBody := func(body []byte) error {
			got = string(body)
			return nil
		}
		g.Expect(read(reader, -1, iotest.HalfReader(strings.NewReader(sent)), keepBody)).To(Succeed())
		if got != sent { // Gomega would print both bodies
			t.Errorf("a body of %d bytes has arrived changed, with %d", size, len(got))
		}
	}
	broken := iotest.ErrReader(errors.New("broken"))
	g.Expect(read(reader, -1, strings.NewReader(strings.Repeat("a", MaxSize+1)), ignore)).To(MatchError(errTooLarge))
	g.Expect(read(reader, MaxSize+1, broken, ignore)).To(MatchError(errTooLarge))
	g.Expect(protocol.StatusOf(read(reader, 1, broken, ignore))).To(Equal(http.StatusRequestTimeout))
	g.Expect(reader.smallMemory.TryAcquire(smallBudget)).To(BeTrue(), "some memory was not released")
	g.Expect(reader.largeMemory.TryAcquire(largeBudget)).To(BeTrue(), "some memory for large bodies was not released")
}

func TestLargeBodiesTakeTurnsAndLeaveRoomForSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const senders = 8
		g := NewWithT(t)
		reader := NewReader()
		body := strings.Repeat("a", MaxSize)
		var held atomic.Int64
		done := make(chan struct{})
		results := make(chan error, senders)
		for range senders {
			go func() {
				results <- read(reader, MaxSize, strings.NewReader(body), func(body []byte) error {
					held.Add(int64(len(body)))
					<-done
					return nil
				})
			}()
		}
		synctest.Wait()
		g.Expect(held.Load()).To(BeEquivalentTo(3 * MaxSize))
		g.Expect(read(reader, 2, strings.NewReader("{}"), ignore)).To(Succeed())
		close(done)
		for range senders {
			g.Expect(<-results).To(Succeed())
		}
		g.Expect(held.Load()).To(BeEquivalentTo(senders * MaxSize))
	})
}

func TestMemoryIsChargedOnlyForWhatHasArrived(t *testing.T) {
	g := NewWithT(t)
	reader := NewReader()
	g.Expect(reader.smallMemory.TryAcquire(smallBudget - 2*requestOverhead)).To(BeTrue())
	g.Expect(read(reader, MaxSize, strings.NewReader(strings.Repeat("a", MaxSize)), ignore)).To(MatchError(errBusy))
	var second error
	g.Expect(read(reader, MaxSize, strings.NewReader("a"), func([]byte) error {
		second = read(reader, 1, strings.NewReader("a"), ignore)
		return nil
	})).To(Succeed())
	g.Expect(second).To(MatchError(errBusy))
}
