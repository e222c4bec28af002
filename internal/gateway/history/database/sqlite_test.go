package database

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func openSQLite(t testing.TB) *Database {
	t.Helper()
	db, err := OpenSQLite(filepath.Join(t.TempDir(), "a name? #with 100%.db"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return db
}

// scansInSQLite reports whether the plan of a statement goes through a whole table or index.
func scansInSQLite(t *testing.T, db *Database, statement string, arguments []any) bool {
	t.Helper()
	rows, err := db.pool.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+statement, arguments...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	defer rows.Close()
	ranges := 0
	for rows.Next() {
		var (
			id, parent, unused int
			step               string
		)
		NewWithT(t).Expect(rows.Scan(&id, &parent, &unused, &step)).To(Succeed())
		if _, err := fmt.Sscanf(step, "SCAN windlass_%s", new(string)); err == nil {
			return true
		}
		_, err := fmt.Sscanf(step, "SEARCH windlass_runs USING INDEX %s", new(string))
		if err == nil && len(arguments)+1 == strings.Count(step, "?") {
			ranges++
		}
	}
	return ranges == 0
}
