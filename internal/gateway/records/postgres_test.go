//go:build postgres

package records

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/test/stores"
)

func open(t testing.TB) *Database {
	t.Helper()
	database, err := PostgreSQL(stores.StartPostgreSQL(t).URL)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return database
}

// readsEverything reports whether the plan of a statement goes through a whole table, or sorts all that a range of an index has.
func readsEverything(t *testing.T, database *Database, statement string, arguments []any) bool {
	t.Helper()
	var plan string
	NewWithT(t).Expect(database.sql.QueryRowContext(t.Context(), "EXPLAIN (FORMAT YAML) "+statement, arguments...).Scan(&plan)).To(Succeed())
	return strings.Contains(plan, "Seq Scan") || strings.Contains(plan, "Bitmap")
}
