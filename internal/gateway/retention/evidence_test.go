package retention

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

const day = 24 * time.Hour

// fakeHistory keeps records for ten days.
type fakeHistory struct {
	records map[string]*Record
	outage  error
}

func (h *fakeHistory) FindRecord(_ context.Context, uid string) (*Record, error) {
	return h.records[uid], h.outage
}

func (h *fakeHistory) Retention() time.Duration { return 10 * day }

func (f *fixture) recordRuns(owners ...keys.Owner) *fakeHistory {
	history := &fakeHistory{records: map[string]*Record{}}
	for _, owner := range owners {
		history.records[owner.UID] = &Record{NamespaceUID: f.namespace.UID, Finished: f.fakeClock.Now()}
	}
	f.History = history
	return history
}

func TestTheGracePeriodCountsFromWhenAnOwnerIsFirstFoundMissing(t *testing.T) {
	f := newFixture(t)
	owner := f.newOwner()
	blob := f.putBlob(owner)
	f.fakeClock.Step(10 * GracePeriod)
	delete(f.existingOwners, owner)
	f.Expect(f.sweep()).To(ConsistOf(blob.Key))

	f.fakeClock.Step(GracePeriod - time.Second)
	f.restart()
	f.Expect(f.sweep()).To(ConsistOf(blob.Key))
	f.fakeClock.Step(time.Second)
	f.Expect(f.sweep()).To(BeEmpty())
	f.Expect(f.Size(f.ctx, owner.AbsenceMarkerKey())).Error().To(HaveOccurred())
}

func TestAnOwnerThatComesBackGetsAWholeGracePeriodTheNextTime(t *testing.T) {
	f := newFixture(t)
	owner := f.newOwner()
	blob := f.putBlob(owner)
	for range 2 {
		delete(f.existingOwners, owner)
		f.Expect(f.sweep()).To(ConsistOf(blob.Key))
		f.fakeClock.Step(GracePeriod - day)
		f.Expect(f.sweep()).To(ConsistOf(blob.Key))
		f.existingOwners[owner] = true
		f.Expect(f.sweep()).To(ConsistOf(blob.Key))
	}
}

func TestADeletionThatWasSeenOutlastsARestart(t *testing.T) {
	f := newFixture(t)
	owner := f.newOwner()
	held := f.putBlob(owner)
	f.putBlob(owner)
	f.putEntry("hash", time.Hour, held)
	f.deleteOwner(owner)
	f.Expect(f.SweepFolder(f.ctx, f.namespace, Folder{volume, owner})).To(Succeed())

	f.restart()
	f.Expect(f.sweep()).To(ConsistOf(held.Key, aHold(), "team/cache/hash"))
	f.fakeClock.Step(time.Hour)
	f.Expect(f.sweep()).To(BeEmpty())
}

func TestARecordShowsADeletionOnlyWhileItsNamespaceExists(t *testing.T) {
	f := newFixture(t)
	deleted := f.newOwner()
	lost := f.newOwner()
	f.putBlob(deleted)
	blob := f.putBlob(lost)
	f.recordRuns(deleted, lost)
	delete(f.existingOwners, deleted)
	f.Expect(f.sweep()).To(ConsistOf(blob.Key))

	// The namespace is deleted by accident and restored, and its runs are not back yet.
	f.cluster[namespace].DeletionTimestamp = &metav1.Time{Time: f.fakeClock.Now()}
	f.deleteOwner(lost)
	f.Expect(f.sweep()).To(ConsistOf(blob.Key))
	restored := f.cluster.Create(namespace, f.fakeClock.Now())
	f.resolver.SetDecisions(protocol.StorageDecisions{
		protocol.NamespaceDecisionKey(namespace, f.namespace.UID): restored,
	})
	f.fakeClock.Step(day)
	f.Expect(f.sweep()).To(ConsistOf(blob.Key))
}

func TestARecordFromBeforeTheCRDWasMadeAgainShowsNoDeletion(t *testing.T) {
	f := newFixture(t)
	owner := f.newOwner()
	blob := f.putBlob(owner)
	f.recordRuns(owner)
	delete(f.existingOwners, owner)
	f.fakeClock.Step(time.Hour)
	f.crdCreatedAt = f.fakeClock.Now()
	f.Expect(f.sweep()).To(ConsistOf(blob.Key))
}

func TestAnEmptyDatabaseDeletesNoLog(t *testing.T) {
	f := newFixture(t)
	recorded := f.newOwner()
	unrecorded := f.newOwner()
	first := f.put(recorded.LogKey("pod", "main"), "log")
	second := f.put(unrecorded.LogKey("pod", "main"), "log")
	f.recordRuns(recorded)
	f.fakeClock.Step(3 * day)
	f.deleteOwner(recorded)
	f.deleteOwner(unrecorded)
	f.Expect(f.sweep()).To(ConsistOf(first.Key, second.Key))

	f.restart()
	history := f.recordRuns()
	f.fakeClock.Step(7*day - time.Second)
	f.Expect(f.sweep()).To(ConsistOf(first.Key, second.Key))
	f.fakeClock.Step(time.Second)
	f.Expect(f.sweep()).To(ConsistOf(second.Key))

	f.fakeClock.Step(3 * day)
	history.outage = errors.New("the database is down")
	remaining, err := f.sweep()
	f.Expect(err).To(MatchError(history.outage))
	f.Expect(remaining).To(ConsistOf(second.Key))
	history.outage = nil
	f.Expect(f.sweep()).To(BeEmpty())
}

func TestAMissingUserKeepsItsCachedBlobsForTheGracePeriod(t *testing.T) {
	f := newFixture(t)
	maker := f.newOwner()
	user := f.newOwner()
	blob := f.putBlob(maker)
	f.putEntry("hash", time.Hour, blob)
	f.Expect(f.isHit("hash", user, time.Hour)).To(BeTrue())
	f.deleteOwner(maker)
	f.fakeClock.Step(2 * GracePeriod)
	delete(f.existingOwners, user)
	f.Expect(f.sweep()).To(ConsistOf(blob.Key, aHold()))
	f.fakeClock.Step(GracePeriod - time.Second)
	f.Expect(f.sweep()).To(ConsistOf(blob.Key, aHold()))
	f.fakeClock.Step(time.Second)
	f.Expect(f.sweep()).To(BeEmpty())
}

func TestTwoInstallationsKeepEachOthersFilesUntilOneIsTakenOver(t *testing.T) {
	first := newFixture(t)
	second := newFixtureIn(t, first.dir)
	theirs := first.newOwner()
	ours := second.newOwner()
	deleted := second.newOwner()
	blobs := []string{first.putBlob(theirs).Key, second.putBlob(ours).Key}
	second.putBlob(deleted)
	second.deleteOwner(deleted)
	second.recordRuns().records[theirs.UID] = &Record{NamespaceUID: first.namespace.UID}
	for range 2 {
		for _, f := range []*fixture{second, first} {
			f.Expect(f.sweep()).To(ConsistOf(blobs))
			f.fakeClock.Step(2 * GracePeriod)
		}
	}

	second.resolver.SetDecisions(protocol.StorageDecisions{
		protocol.InstallationDecisionKey(first.id): protocol.DecisionTakenOver,
	})
	second.Expect(second.sweep()).To(ConsistOf(blobs))
	second.fakeClock.Step(GracePeriod)
	second.Expect(second.sweep()).To(ConsistOf(blobs[1]))
}

func TestWhatADeletedNamespaceHasRetainedStaysUntilItIsDiscarded(t *testing.T) {
	f := newFixture(t)
	retained := f.put(f.newOwner().NewKey(keys.ManagerWriter, true), "release")
	discard := protocol.StorageDecisions{
		protocol.NamespaceDecisionKey(namespace, f.namespace.UID): protocol.DecisionDiscard,
	}
	f.resolver.SetDecisions(discard)
	f.Expect(f.sweep()).To(ConsistOf(retained.Key), "an existing namespace cannot be discarded")

	f.resolver.SetDecisions(nil)
	delete(f.cluster, namespace)
	for range 2 {
		f.Expect(f.sweep()).To(ConsistOf(retained.Key))
		f.fakeClock.Step(2 * GracePeriod)
	}
	f.resolver.SetDecisions(discard)
	f.Expect(f.sweep()).To(BeEmpty())
}

func TestTheFilesOfVersion010AreSweptLikeAnyOthers(t *testing.T) {
	f := newFixture(t)
	deleted := f.newOwner()
	missing := f.newOwner()
	stays := missing.NewKey(keys.ManagerWriter, false)
	for _, key := range []string{deleted.NewKey(keys.ManagerWriter, false), stays} {
		f.Expect(os.MkdirAll(filepath.Dir(filepath.Join(f.dir, key)), 0o700)).To(Succeed())
		f.Expect(os.WriteFile(filepath.Join(f.dir, key), nil, 0o600)).To(Succeed())
	}
	f.deleteOwner(deleted)
	delete(f.existingOwners, missing)
	f.Expect(f.sweep()).To(ConsistOf(stays))
	f.fakeClock.Step(GracePeriod)
	f.Expect(f.sweep()).To(BeEmpty())
}
