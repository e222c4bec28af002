package database

import (
	"bytes"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

func TestEveryRoundStaysUntilTheRunExpiresOrIsErased(t *testing.T) {
	g := NewWithT(t)
	db := newMigratedDatabase(t)
	run := newRun(0)
	ctx := t.Context()
	uid := string(run.UID)
	namespace := namespaces.Identity{Name: run.Namespace, UID: namespaceUID}
	long := strings.Repeat("first", partSize)
	put := func(round int32, phase v1alpha1.Phase, record string) {
		run.Status.Round.Number, run.Status.Phase = round, phase
		g.Expect(db.Put(ctx, namespaceUID, run, strings.NewReader(record))).To(Succeed())
	}
	read := func(round int32) string {
		var record bytes.Buffer
		g.Expect(db.CopyRound(ctx, &record, namespace, run.Name, round)).Error().NotTo(HaveOccurred())
		return record.String()
	}
	put(0, v1alpha1.PhaseFailed, long)
	put(1, v1alpha1.PhaseCancelled, "second")
	put(5, v1alpha1.PhaseSucceeded, "third")
	g.Expect([]string{read(0), read(1), read(2), read(5)}).To(Equal([]string{long, "second", "", "third"}))
	g.Expect(db.ListRounds(ctx, namespace, uid)).To(HaveExactElements(
		HaveField("Status.Phase", v1alpha1.PhaseFailed), HaveField("Status.Phase", v1alpha1.PhaseCancelled),
		HaveField("Status.Phase", v1alpha1.PhaseSucceeded)))
	g.Expect(db.ListRounds(ctx, namespaces.Identity{Name: run.Namespace, UID: "later"}, uid)).To(BeEmpty())

	g.Expect(db.MarkErased(ctx, run.Namespace, uid, epoch)).To(Succeed())
	g.Expect(db.Delete(ctx, namespace, uid)).To(Succeed())
	put(6, v1alpha1.PhaseFailed, "erased")
	g.Expect(db.IsErased(ctx, run.Namespace, uid)).To(BeTrue())
	g.Expect(db.Stat(ctx, uid)).To(BeNil())

	g.Expect(db.DeleteExpired(ctx, epoch.Add(time.Hour))).To(Succeed())
	for _, table := range []string{"windlass_rounds", "windlass_round_parts", "windlass_parts", "windlass_erased"} {
		g.Expect(db.queryStrings(ctx, "SELECT uid FROM "+table)).To(BeEmpty(), table)
	}
}
