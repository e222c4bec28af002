package agent

import (
	"context"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
)

func fill(p *pool, run string, wake func()) (taken int) {
	for p.take(run, waiter{name: "set", wake: wake}) {
		taken++
	}
	return taken
}

func TestEachRunLeavesRoomForTheNext(t *testing.T) {
	g, p := NewWithT(t), newPool()
	var woken []string
	for _, share := range []struct {
		run   string
		slots int
	}{{"a", 256}, {"b", 128}, {"c", 64}} {
		g.Expect(fill(p, share.run, func() { woken = append(woken, share.run) })).To(Equal(share.slots))
	}
	p.give("a")
	g.Expect(woken).To(Equal([]string{"c"}), "what the largest gives back goes to the smallest")
}

func TestAnOfferPassesOnFromAWaiterThatHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, p := NewWithT(t), newPool()
		for range 256 {
			p.take("a", waiter{})
		}
		leaving, leave := context.WithCancel(t.Context())
		first, second := make(chan error, 1), make(chan error, 1)
		go func() { first <- p.await(leaving, "a", "first") }()
		synctest.Wait()
		go func() { second <- p.await(t.Context(), "a", "second") }()
		synctest.Wait()
		leave()
		g.Expect(<-first).To(MatchError(context.Canceled))
		p.give("a")
		g.Expect(<-second).To(Succeed())
		g.Expect(p.waiting).To(BeEmpty())
	})
}
