//go:build postgres

package server_test

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	_ "windlass.dev/windlass/internal/gateway/history/database/postgres" // registers the driver for PostgreSQL
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/server"
	"windlass.dev/windlass/test/stores"
)

func TestACrashOfPostgreSQLLosesNothing(t *testing.T) {
	f := newFixture(t)
	postgres := stores.StartPostgreSQL(t)
	settings := recorder.Settings{Dir: t.TempDir(), URL: postgres.URL}
	f.restart(func(_ *rest.Config, options *server.Options) { options.History = &settings })
	f.createFinishedRun("before")
	f.Eventually(f.listRecordedRuns).Should(ConsistOf("before Failed"))
	postgres.Stop()
	checkOutageLosesNothing(f, settings, postgres.Start)
	f.Expect(f.listRecordedRuns()).To(HaveLen(3))
}

func TestTheRecordsMoveFromSQLiteToPostgreSQL(t *testing.T) {
	f := newFixture(t)
	settings := recorder.Settings{Dir: t.TempDir()}
	f.restart(func(_ *rest.Config, options *server.Options) { options.History = &settings })
	run, log := f.createFinishedRun("before")
	f.Eventually(f.confirm).WithArguments(run).Should(Succeed())
	f.delete(run.object)

	settings.URL = stores.StartPostgreSQL(t).URL
	f.restart(func(_ *rest.Config, options *server.Options) { options.History = &settings })
	f.Eventually(f.listRecordedRuns).Should(ConsistOf("before Failed"))
	f.Expect(f.proxyClientFor(cluster.Config).GetRecord(f.ctx, f.namespace, "before")).
		To(HaveField("Stages", HaveLen(1)))
	f.Expect(f.listKeys(run.folder())).To(ConsistOf(log))
	f.Expect(filepath.Glob(filepath.Join(settings.Dir, "history.db*"))).To(ConsistOf(HaveSuffix(".moved")))
}
