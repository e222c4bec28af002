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

func (w *world) record(owners ...keys.Owner) *fakeHistory {
	history := &fakeHistory{records: map[string]*Record{}}
	for _, owner := range owners {
		history.records[owner.UID] = &Record{NamespaceUID: w.namespace.UID, Finished: w.time.Now()}
	}
	w.History = history
	return history
}

func TestTheGracePeriodCountsFromWhenAnOwnerIsFirstFoundMissing(t *testing.T) {
	w := newWorld(t)
	owner := w.owner()
	blob := w.blob(owner)
	w.time.Step(10 * GracePeriod)
	delete(w.alive, owner)
	w.Expect(w.round()).To(ConsistOf(blob.Key))

	w.time.Step(GracePeriod - time.Second)
	w.restart()
	w.Expect(w.round()).To(ConsistOf(blob.Key))
	w.time.Step(time.Second)
	w.Expect(w.round()).To(BeEmpty())
	w.Expect(w.Size(w.ctx, owner.AbsenceMarkerKey())).Error().To(HaveOccurred())
}

func TestAnOwnerThatComesBackGetsAWholeGracePeriodTheNextTime(t *testing.T) {
	w := newWorld(t)
	owner := w.owner()
	blob := w.blob(owner)
	for range 2 {
		delete(w.alive, owner)
		w.Expect(w.round()).To(ConsistOf(blob.Key))
		w.time.Step(GracePeriod - day)
		w.Expect(w.round()).To(ConsistOf(blob.Key))
		w.alive[owner] = true
		w.Expect(w.round()).To(ConsistOf(blob.Key))
	}
}

func TestADeletionThatWasSeenOutlastsARestart(t *testing.T) {
	w := newWorld(t)
	owner := w.owner()
	held := w.blob(owner)
	w.blob(owner)
	w.remember("hash", time.Hour, held)
	w.remove(owner)
	w.Expect(w.SweepFolder(w.ctx, w.namespace, Folder{volume, owner})).To(Succeed())

	w.restart()
	w.Expect(w.round()).To(ConsistOf(held.Key, aHold(), "team/cache/hash"))
	w.time.Step(time.Hour)
	w.Expect(w.round()).To(BeEmpty())
}

func TestARecordShowsADeletionOnlyWhileItsNamespaceExists(t *testing.T) {
	w := newWorld(t)
	deleted, lost := w.owner(), w.owner()
	w.blob(deleted)
	blob := w.blob(lost)
	w.record(deleted, lost)
	delete(w.alive, deleted)
	w.Expect(w.round()).To(ConsistOf(blob.Key))

	// The namespace is deleted by accident and restored, and its runs are not back yet.
	w.cluster[namespace].DeletionTimestamp = &metav1.Time{Time: w.time.Now()}
	w.remove(lost)
	w.Expect(w.round()).To(ConsistOf(blob.Key))
	restored := w.cluster.Create(namespace, w.time.Now())
	w.directory.SetDecisions(protocol.StorageDecisions{protocol.NamespaceDecisionKey(namespace, w.namespace.UID): restored})
	w.time.Step(day)
	w.Expect(w.round()).To(ConsistOf(blob.Key))
}

func TestARecordFromBeforeTheCRDWasMadeAgainShowsNoDeletion(t *testing.T) {
	w := newWorld(t)
	owner := w.owner()
	blob := w.blob(owner)
	w.record(owner)
	delete(w.alive, owner)
	w.time.Step(time.Hour)
	w.defined = w.time.Now()
	w.Expect(w.round()).To(ConsistOf(blob.Key))
}

func TestAnEmptyDatabaseDeletesNoLog(t *testing.T) {
	w := newWorld(t)
	recorded, unrecorded := w.owner(), w.owner()
	first, second := w.put(recorded.LogKey("pod", "main"), "log"), w.put(unrecorded.LogKey("pod", "main"), "log")
	w.record(recorded)
	w.time.Step(3 * day)
	w.remove(recorded)
	w.remove(unrecorded)
	w.Expect(w.round()).To(ConsistOf(first.Key, second.Key))

	w.restart()
	history := w.record()
	w.time.Step(7*day - time.Second)
	w.Expect(w.round()).To(ConsistOf(first.Key, second.Key))
	w.time.Step(time.Second)
	w.Expect(w.round()).To(ConsistOf(second.Key))

	w.time.Step(3 * day)
	history.outage = errors.New("the database is down")
	keys, err := w.round()
	w.Expect(err).To(MatchError(history.outage))
	w.Expect(keys).To(ConsistOf(second.Key))
	history.outage = nil
	w.Expect(w.round()).To(BeEmpty())
}

func TestAMissingUserKeepsItsCachedBlobsForTheGracePeriod(t *testing.T) {
	w := newWorld(t)
	maker, user := w.owner(), w.owner()
	blob := w.blob(maker)
	w.remember("hash", time.Hour, blob)
	w.Expect(w.hit("hash", user, time.Hour)).To(BeTrue())
	w.remove(maker)
	w.time.Step(2 * GracePeriod)
	delete(w.alive, user)
	w.Expect(w.round()).To(ConsistOf(blob.Key, aHold()))
	w.time.Step(GracePeriod - time.Second)
	w.Expect(w.round()).To(ConsistOf(blob.Key, aHold()))
	w.time.Step(time.Second)
	w.Expect(w.round()).To(BeEmpty())
}

func TestTwoInstallationsKeepEachOthersFilesUntilOneIsTakenOver(t *testing.T) {
	first := newWorld(t)
	second := newWorldIn(t, first.dir)
	theirs, ours, deleted := first.owner(), second.owner(), second.owner()
	blobs := []string{first.blob(theirs).Key, second.blob(ours).Key}
	second.blob(deleted)
	second.remove(deleted)
	second.record().records[theirs.UID] = &Record{NamespaceUID: first.namespace.UID}
	for range 2 {
		for _, w := range []*world{second, first} {
			w.Expect(w.round()).To(ConsistOf(blobs))
			w.time.Step(2 * GracePeriod)
		}
	}

	second.directory.SetDecisions(protocol.StorageDecisions{protocol.InstallationDecisionKey(first.id): protocol.DecisionTakenOver})
	second.Expect(second.round()).To(ConsistOf(blobs))
	second.time.Step(GracePeriod)
	second.Expect(second.round()).To(ConsistOf(blobs[1]))
}

func TestWhatADeletedNamespaceHasRetainedStaysUntilItIsDiscarded(t *testing.T) {
	w := newWorld(t)
	retained := w.put(w.owner().NewKey(keys.ManagerWriter, true), "release")
	discard := protocol.StorageDecisions{protocol.NamespaceDecisionKey(namespace, w.namespace.UID): protocol.DecisionDiscard}
	w.directory.SetDecisions(discard)
	w.Expect(w.round()).To(ConsistOf(retained.Key), "an existing namespace cannot be discarded")

	w.directory.SetDecisions(nil)
	delete(w.cluster, namespace)
	for range 2 {
		w.Expect(w.round()).To(ConsistOf(retained.Key))
		w.time.Step(2 * GracePeriod)
	}
	w.directory.SetDecisions(discard)
	w.Expect(w.round()).To(BeEmpty())
}

func TestTheFilesOfVersion010AreSweptLikeAnyOthers(t *testing.T) {
	w := newWorld(t)
	deleted, missing := w.owner(), w.owner()
	stays := missing.NewKey(keys.ManagerWriter, false)
	for _, key := range []string{deleted.NewKey(keys.ManagerWriter, false), stays} {
		w.Expect(os.MkdirAll(filepath.Dir(filepath.Join(w.dir, key)), 0o700)).To(Succeed())
		w.Expect(os.WriteFile(filepath.Join(w.dir, key), nil, 0o600)).To(Succeed())
	}
	w.remove(deleted)
	delete(w.alive, missing)
	w.Expect(w.round()).To(ConsistOf(stays))
	w.time.Step(GracePeriod)
	w.Expect(w.round()).To(BeEmpty())
}
