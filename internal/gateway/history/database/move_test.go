package database

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

func TestRecordsAreCopiedFromSQLiteWholeAndOnce(t *testing.T) {
	g := NewWithT(t)
	source := openSQLite(t)
	target := newMigratedDatabase(t)
	t.Cleanup(func() { _ = source.Close() })
	g.Expect(source.Migrate(t.Context())).To(Succeed())
	insertRuns(t, source, copyBatchSize+10)
	long := newRun(1000)
	rerun := newRun(1001)
	text := strings.Repeat("\x00\xff0123456", 2*partSize/9+1)
	g.Expect(source.Put(t.Context(), namespaceUID, long, strings.NewReader("first round"))).To(Succeed())
	long.Status.Round.Number = 1
	g.Expect(source.Put(t.Context(), namespaceUID, long, strings.NewReader(text))).To(Succeed())
	g.Expect(source.MarkErased(t.Context(), "a", "erased", epoch)).To(Succeed())
	g.Expect(source.Put(t.Context(), namespaceUID, rerun, strings.NewReader(text))).To(Succeed())
	rerun.Status.Round.Number = 1
	g.Expect(target.Put(t.Context(), namespaceUID, rerun, strings.NewReader("later"))).To(Succeed())

	g.Expect(target.CopyFromSQLite(t.Context(), source)).To(Equal(copyBatchSize + 12))
	g.Expect(target.CopyFromSQLite(t.Context(), source)).To(BeZero())
	g.Expect(target.List(t.Context(), history.Query{Limit: 500}, allRecords)).
		To(HaveField("Items", HaveLen(copyBatchSize+12)))
	g.Expect(readRecord(t, target, long.Namespace, long.Name)).To(Equal(text))
	g.Expect(readRecord(t, target, rerun.Namespace, rerun.Name)).To(Equal("later"))
	namespace := namespaces.Identity{Name: long.Namespace, UID: namespaceUID}
	g.Expect(target.ListRounds(t.Context(), namespace, long.Name)).To(HaveLen(2))
	g.Expect(target.IsErased(t.Context(), "a", "erased")).To(BeTrue())
}

func TestANamespaceAdoptsOnlyRecordsThatAreNotOlderThanItself(t *testing.T) {
	g := NewWithT(t)
	db := newMigratedDatabase(t)
	older := newRun(1)
	newer := newRun(2)
	older.Namespace, newer.Namespace = "a", "a"
	older.Status.Round.BeganAt.Time = epoch.Add(-time.Second)
	g.Expect(db.Put(t.Context(), keys.UnknownNamespace, older, strings.NewReader("older"))).To(Succeed())
	g.Expect(db.Put(t.Context(), keys.UnknownNamespace, newer, strings.NewReader("newer"))).To(Succeed())
	g.Expect(db.AdoptLegacyRecords(t.Context(), namespaces.Identity{Name: "a", UID: namespaceUID, Created: epoch})).
		To(Succeed())
	g.Expect([]string{readRecord(t, db, "a", older.Name), readRecord(t, db, "a", newer.Name)}).
		To(Equal([]string{"", "newer"}))

	query := history.Query{Filter: history.Filter{Namespace: "a"}, Limit: 5}
	handedBack := Scope{UIDs: []string{namespaceUID, keys.UnknownNamespace}}
	g.Expect(db.List(t.Context(), query, handedBack)).To(HaveField("Items", HaveLen(2)))
	g.Expect(db.DeleteNamespace(t.Context(), namespaces.Identity{Name: "a", UID: keys.UnknownNamespace})).To(Succeed())
	g.Expect(db.ListUsage(t.Context())).
		To(ConsistOf(And(HaveField("NamespaceUID", namespaceUID), HaveField("Records", 1))))
}
