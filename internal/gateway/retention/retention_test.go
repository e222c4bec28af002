package retention

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/uuid"
	clocktesting "k8s.io/utils/clock/testing"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/namespaces/namespacestest"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repository"
	"windlass.dev/windlass/internal/gateway/store"
)

const (
	namespace = "team"
	volume    = protocol.DefaultRepository
)

// world is a Keeper on a volume, with a namespace, owners and a clock that the test sets.
type world struct {
	*WithT
	*Service
	// Store has the namespace's files.
	store.Store
	// Installation is nil, since the volume needs only its ID.
	repository.Installation

	ctx       context.Context
	id, dir   string
	time      *clocktesting.FakeClock
	cluster   namespacestest.Cluster
	directory *namespaces.Resolver
	namespace namespaces.Identity
	whole     *repository.Repository
	alive     map[keys.Owner]bool
	notes     SweepHints
	// defined is when the CRDs were created.
	defined time.Time
	// questions counts how often the API server is asked for an owner.
	questions int
	// opened is called before an object is read through the world.
	opened func()
}

func newWorld(t *testing.T) *world {
	t.Helper()
	return newWorldIn(t, t.TempDir())
}

// newWorldIn returns a new cluster and installation whose repository is a folder.
func newWorldIn(t *testing.T, dir string) *world {
	t.Helper()
	w := &world{
		WithT: NewWithT(t), ctx: t.Context(), id: string(uuid.NewUUID()), dir: dir,
		time: clocktesting.NewFakeClock(time.Now()), cluster: namespacestest.Cluster{},
		alive: map[keys.Owner]bool{}, opened: func() {},
	}
	w.cluster.Create(namespace, w.time.Now().Add(-time.Hour))
	w.directory = namespaces.NewResolver(w.cluster, "")
	var err error
	w.namespace, err = w.directory.Current(w.ctx, namespace)
	w.Expect(err).NotTo(HaveOccurred())
	w.restart()
	return w
}

// restart forgets all that is not stored.
func (w *world) restart() {
	files, err := store.OpenVolume(w.dir)
	w.Expect(err).NotTo(HaveOccurred())
	set := repository.NewSet(files, w, w.directory, logr.Discard())
	w.whole, err = set.Get(w.ctx, volume)
	w.Expect(err).NotTo(HaveOccurred())
	w.Service, w.Store, w.notes = New(set, w.directory, w, w.time), w.whole.ForNamespace(w.namespace), SweepHints{}
}

// remove deletes an owner in sight of the watch.
func (w *world) remove(owner keys.Owner) {
	delete(w.alive, owner)
	_, _, err := w.ObserveDeletion(w.ctx, owner, w.time.Now())
	w.Expect(err).NotTo(HaveOccurred())
}

func (w *world) ID(context.Context) (string, error) { return w.id, nil }

func (w *world) HasCRDSince(_ string, at time.Time) bool { return !w.defined.After(at) }

func (w *world) IsInCache(owner keys.Owner) bool { return w.alive[owner] }
func (w *world) IsGone(_ context.Context, owner keys.Owner) (bool, error) {
	w.questions++
	return !w.alive[owner], nil
}

func (w *world) Open(ctx context.Context, key string, offset int64) (io.ReadCloser, int64, error) {
	w.opened()
	return w.Store.Open(ctx, key, offset)
}

func (w *world) owner() keys.Owner {
	owner := keys.Owner{Namespace: namespace, Kind: protocol.OwnerKindRun, Name: "run", UID: string(uuid.NewUUID())}
	w.alive[owner] = true
	return owner
}

func (w *world) put(key, content string) protocol.Blob {
	size, err := w.Put(w.ctx, key, strings.NewReader(content), store.PodUploader)
	w.Expect(err).NotTo(HaveOccurred())
	return protocol.Blob{Repository: volume, Key: key, Size: size}
}

func (w *world) blob(owner keys.Owner) protocol.Blob {
	return w.put(owner.NewKey(keys.ManagerWriter, false), "content")
}

func (w *world) remember(hash string, maxAge time.Duration, blobs ...protocol.Blob) {
	w.Expect(w.PutCacheEntry(w.ctx, volume, w.namespace, hash, protocol.CacheEntry{Blobs: blobs, MaxAge: maxAge})).To(Succeed())
}

func (w *world) hit(hash string, user keys.Owner, maxAge time.Duration) bool {
	found, err := w.LookupCacheEntry(w.ctx, volume, w.namespace, hash, protocol.CacheLookup{Owner: user.String(), MaxAge: maxAge})
	w.Expect(err).NotTo(HaveOccurred())
	return found != nil
}

// round makes one, and returns the keys that are left, but for those of absence files.
func (w *world) round() (remaining []string, err error) {
	w.notes, err = w.SweepRepository(w.ctx, w.whole, w.notes)
	w.Expect(w.whole.Walk(w.ctx, func(file repository.File) error {
		if keys.Parse(file.Key).Class != keys.AbsenceMarker {
			remaining = append(remaining, file.Key)
		}
		return nil
	})).To(Succeed())
	return remaining, err
}

func aHold() OmegaMatcher { return ContainSubstring("/holds/") }

func TestEntryIsAHitWhileItIsYoungerThanBothAges(t *testing.T) {
	w := newWorld(t)
	user := w.owner()
	w.remember("hash", 2*time.Hour)
	w.time.Step(time.Hour)
	w.Expect(w.hit("hash", user, time.Hour)).To(BeFalse())
	w.Expect(w.hit("hash", user, time.Hour+1)).To(BeTrue())
	w.Expect(w.round()).To(ConsistOf("team/cache/hash"))
	w.time.Step(time.Hour)
	w.Expect(w.hit("hash", user, 9*time.Hour)).To(BeFalse())
	w.Expect(w.round()).To(BeEmpty())
}

func TestOutputsComeBackByteForByte(t *testing.T) {
	w := newWorld(t)
	success := protocol.CacheEntry{Outputs: map[string]json.RawMessage{"a": json.RawMessage(`{"z":9007199254740993,"a":"<é>&"}`)}, MaxAge: time.Hour}
	w.Expect(w.PutCacheEntry(w.ctx, volume, w.namespace, "hash", success)).To(Succeed())
	w.Expect(w.LookupCacheEntry(w.ctx, volume, w.namespace, "hash", protocol.CacheLookup{Owner: w.owner().String(), MaxAge: time.Hour})).To(Equal(&success))
}

func TestEntryWhoseBlobIsGoneOrCutIsAMiss(t *testing.T) {
	w := newWorld(t)
	maker, user := w.owner(), w.owner()
	whole, cut, retained := w.blob(maker), w.blob(maker), w.put(maker.NewKey(keys.ManagerWriter, true), "retained")
	w.remember("cut", time.Hour, whole, cut)
	w.remember("gone", time.Hour, whole, retained)
	w.remember("elsewhere", time.Hour, protocol.Blob{Repository: "dropped", Key: retained.Key})
	w.Expect([]bool{w.hit("cut", user, time.Hour), w.hit("gone", user, time.Hour)}).To(HaveEach(BeTrue()))

	w.put(cut.Key, "con")
	w.Expect(w.Delete(w.ctx, retained.Key)).To(Succeed())
	for _, hash := range []string{"cut", "gone", "elsewhere"} {
		w.Expect(w.hit(hash, user, time.Hour)).To(BeFalse(), hash)
	}
}

func TestEntryMayHoldOnlyBlobsOfItsNamespace(t *testing.T) {
	w := newWorld(t)
	mine, theirs := w.owner(), w.owner()
	theirs.Namespace = "other"
	for _, key := range []string{theirs.NewKey(keys.ManagerWriter, false), "team/../" + theirs.NewKey(keys.ManagerWriter, false), mine.HoldKey("a"), "team/cache/hash"} {
		success := protocol.CacheEntry{Blobs: []protocol.Blob{{Repository: volume, Key: key}}, MaxAge: time.Hour}
		w.Expect(w.PutCacheEntry(w.ctx, volume, w.namespace, "hash", success)).To(MatchError(HaveSuffix("is not a blob of namespace team")))
	}
	w.Expect(w.round()).To(BeEmpty())
}

func TestBlobStaysUntilItsOwnerItsEntriesAndItsUsersAreAllGone(t *testing.T) {
	w := newWorld(t)
	maker, first, second := w.owner(), w.owner(), w.owner()
	short, long, used := w.blob(maker), w.blob(maker), w.blob(maker)
	w.blob(maker)
	w.remember("short", time.Hour, short, long)
	w.remember("long", 2*time.Hour, long)
	w.remember("used", time.Hour, used)
	w.Expect([]bool{w.hit("used", first, time.Hour), w.hit("used", first, time.Hour), w.hit("used", second, time.Hour)}).To(HaveEach(BeTrue()))
	w.Expect(w.round()).To(HaveLen(4 + 3 + 5))

	w.remove(maker)
	w.Expect(w.round()).To(And(HaveLen(3+3+5), ContainElements(short.Key, long.Key, used.Key)))
	w.time.Step(time.Hour)
	w.Expect(w.round()).To(ConsistOf(long.Key, used.Key, "team/cache/long", aHold(), aHold(), aHold()))
	w.time.Step(time.Hour)
	w.remove(first)
	w.Expect(w.round()).To(ConsistOf(used.Key, aHold()))
	w.remove(second)
	w.Expect(w.round()).To(BeEmpty())
}

func TestRoundReadsNothingAgainUntilSomethingChanges(t *testing.T) {
	w := newWorld(t)
	maker := w.owner()
	w.remember("hash", time.Hour, w.blob(maker))
	w.remove(maker)
	w.Expect(w.round()).To(HaveLen(3))
	w.questions = 0
	w.Expect(w.round()).To(HaveLen(3))
	w.Expect(w.questions).To(BeZero())

	w.blob(maker) // an upload that ended after its run
	w.Expect(w.round()).To(HaveLen(3))
}

func TestWhatCannotBeReadIsAMissAndDeletesNoBlob(t *testing.T) {
	w := newWorld(t)
	user := w.owner()
	w.put("team/cache/damaged", "{")
	w.put("team/cache/newer", `{"version": 2, "created": "2999-01-01T00:00:00Z", "maxAge": 1}`)
	w.Expect([]bool{w.hit("damaged", user, time.Hour), w.hit("newer", user, time.Hour)}).To(HaveEach(BeFalse()))
	w.Expect(w.round()).To(ConsistOf("team/cache/newer"))

	maker, other := w.owner(), w.owner()
	blob := w.blob(maker)
	w.blob(other)
	w.remove(maker)
	w.remove(other)
	for content, want := range map[string]string{"{": "it is damaged", `{"version": 2}`: "has version 2"} {
		w.put(maker.HoldKey("a"), content)
		keys, err := w.round()
		w.Expect(err).To(MatchError(ContainSubstring(want)))
		w.Expect(keys).To(ConsistOf("team/cache/newer", blob.Key, aHold()))
	}
}

func TestUseDuringASweepIsNotGivenBlobsThatAreGoing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		maker, user := w.owner(), w.owner()
		w.remember("hash", time.Hour, w.blob(maker))
		w.remove(maker)
		hit := make(chan bool)
		// The use finds the entry in its last moment, when the sweep has listed the holds.
		opened := 0
		w.opened = func() {
			opened++
			if opened == 1 { // the absence file
				return
			}
			go func() { hit <- w.hit("hash", user, time.Hour) }()
			synctest.Wait()
			w.time.Step(time.Hour)
		}
		folder := openFolder{Folder: Folder{Repository: volume, Owner: maker}, namespace: w.namespace, files: w}
		w.Expect(w.sweepOpenFolder(w.ctx, folder)).Error().NotTo(HaveOccurred())
		w.Expect(<-hit).To(BeFalse())
	})
}
