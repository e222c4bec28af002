package database

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

// Each file is the database of a version's `windlass dev`, after `windlass run examples/templates.yaml`.
func TestTheDatabaseOfEachVersionOpens(t *testing.T) {
	g := NewWithT(t)
	copies := t.TempDir()
	g.Expect(os.CopyFS(copies, os.DirFS("testdata"))).To(Succeed())
	files, _ := filepath.Glob(filepath.Join(copies, "*.db")) // the pattern is valid
	g.Expect(files).NotTo(BeEmpty())
	for _, file := range files {
		db, err := OpenSQLite(file)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(db.Migrate(t.Context())).To(Succeed())
		namespace := namespaces.Identity{Name: "default", UID: namespaceUID, Created: time.Unix(0, 0)}
		g.Expect(db.AdoptLegacyRecords(t.Context(), namespace)).To(Succeed())
		query := history.Query{Filter: history.Filter{Namespace: "default"}, Limit: 5}
		page, err := db.List(t.Context(), query, allRecords)
		g.Expect(page, err).To(HaveField("Items", HaveLen(1)))
		g.Expect(history.Read(strings.NewReader(readRecord(t, db, "default", page.Items[0].Name)))).To(And(
			HaveField("Run.Status.Phase", v1alpha1.PhaseSucceeded), HaveField("Run.Status.Outputs", Not(BeEmpty())),
			HaveField("Stages", HaveEach(HaveField("Status.Phase", v1alpha1.PhaseSucceeded))),
			HaveField("Nested", Not(BeEmpty()))))
		g.Expect(db.Close()).To(Succeed())
	}
}
