package server_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/server"
)

func TestRecordsWithoutANamespaceUIDGoToANamespaceThatIsNotYoungerThanThey(t *testing.T) {
	s, dir := newScene(t), t.TempDir()
	database, err := database.OpenSQLite(filepath.Join(dir, "history.db"))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(database.Migrate(s.ctx)).To(Succeed())
	for name, created := range map[string]time.Time{"ours": time.Now(), "older": time.Now().Add(-time.Hour)} {
		run := &v1alpha1.WorkflowRun{ObjectMeta: s.meta(name)}
		run.UID, run.CreationTimestamp = uuid.NewUUID(), metav1.NewTime(created)
		run.Status.Phase = v1alpha1.PhaseSucceeded
		// The migration gives this UID to each record of version 0.1.0.
		s.Expect(database.Put(s.ctx, keys.UnknownNamespace, run, strings.NewReader("record"))).To(Succeed())
	}
	s.Expect(database.Close()).To(Succeed())

	s.restart(func(_ *rest.Config, options *server.Options) { options.History = &recorder.Settings{Dir: dir} })
	s.Eventually(s.recorded).Should(ConsistOf("ours Succeeded"))
	s.Expect(s.leftovers()).To(ConsistOf(And(HaveField("UID", keys.UnknownNamespace), HaveField("Records", 1))))

	s.decide(protocol.StorageDecisions{protocol.NamespaceDecisionKey(s.namespace, keys.UnknownNamespace): protocol.DecisionDiscard})
	s.Eventually(s.leftovers).Should(BeEmpty())
	s.Expect(s.recorded()).To(ConsistOf("ours Succeeded"))
}
