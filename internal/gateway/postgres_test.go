//go:build postgres

package gateway_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/internal/gateway"
	"windlass.dev/windlass/internal/gateway/recorder"
	"windlass.dev/windlass/test/stores"
)

func TestACrashOfPostgreSQLLosesNothing(t *testing.T) {
	s, server := newScene(t), stores.StartPostgreSQL(t)
	settings := recorder.Settings{Dir: t.TempDir(), URL: server.URL}
	s.restart(func(_ *rest.Config, options *gateway.Options) { options.History = &settings })
	s.finished("before")
	s.Eventually(s.recorded).Should(ConsistOf("before Failed"))
	server.Stop()
	outlasts(s, settings, server.Start)
	s.Expect(s.recorded()).To(HaveLen(3))
}
