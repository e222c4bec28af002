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
	s, postgres := newScene(t), stores.StartPostgreSQL(t)
	settings := recorder.Settings{Dir: t.TempDir(), URL: postgres.URL}
	s.restart(func(_ *rest.Config, options *server.Options) { options.History = &settings })
	s.finished("before")
	s.Eventually(s.recorded).Should(ConsistOf("before Failed"))
	postgres.Stop()
	outlasts(s, settings, postgres.Start)
	s.Expect(s.recorded()).To(HaveLen(3))
}

func TestTheRecordsMoveFromSQLiteToPostgreSQL(t *testing.T) {
	s, settings := newScene(t), recorder.Settings{Dir: t.TempDir()}
	s.restart(func(_ *rest.Config, options *server.Options) { options.History = &settings })
	run, log := s.finished("before")
	s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	s.delete(run.object)

	settings.URL = stores.StartPostgreSQL(t).URL
	s.restart(func(_ *rest.Config, options *server.Options) { options.History = &settings })
	s.Eventually(s.recorded).Should(ConsistOf("before Failed"))
	s.Expect(s.reaching(cluster.Config).GetRecord(s.ctx, s.namespace, "before")).To(HaveField("Stages", HaveLen(1)))
	s.Expect(s.keys(run.folder())).To(ConsistOf(log))
	s.Expect(filepath.Glob(filepath.Join(settings.Dir, "history.db*"))).To(ConsistOf(HaveSuffix(".moved")))
}
