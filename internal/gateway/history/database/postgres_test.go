//go:build postgres

package database

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/test/stores"
)

func init() { openDatabase, scansWholeTable = openPostgreSQL, scansInPostgreSQL }

func openPostgreSQL(t testing.TB) *Database {
	t.Helper()
	db, err := OpenPostgreSQL(stores.StartPostgreSQL(t).URL)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return db
}

// scansInPostgreSQL reports whether the plan of a statement goes through a whole table, or sorts all
// the rows in a range of an index.
func scansInPostgreSQL(t *testing.T, db *Database, statement string, arguments []any) bool {
	t.Helper()
	var plan string
	row := db.pool.QueryRowContext(t.Context(), "EXPLAIN (FORMAT YAML) "+statement, arguments...)
	NewWithT(t).Expect(row.Scan(&plan)).To(Succeed())
	return strings.Contains(plan, "Seq Scan") || strings.Contains(plan, "Bitmap")
}
