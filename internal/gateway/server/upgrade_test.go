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
	f := newFixture(t)
	dir := t.TempDir()
	database, err := database.OpenSQLite(filepath.Join(dir, "history.db"))
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(database.Migrate(f.ctx)).To(Succeed())
	for name, created := range map[string]time.Time{"ours": time.Now(), "older": time.Now().Add(-time.Hour)} {
		run := &v1alpha1.WorkflowRun{ObjectMeta: f.meta(name)}
		run.UID = uuid.NewUUID()
		run.CreationTimestamp = metav1.NewTime(created)
		run.Status.Phase = v1alpha1.PhaseSucceeded
		// The migration gives this UID to each record of version 0.1.0.
		f.Expect(database.Put(f.ctx, keys.UnknownNamespace, run, strings.NewReader("record"))).To(Succeed())
	}
	f.Expect(database.Close()).To(Succeed())

	f.restart(func(_ *rest.Config, options *server.Options) { options.History = &recorder.Settings{Dir: dir} })
	f.Eventually(f.listRecordedRuns).Should(ConsistOf("ours Succeeded"))
	f.Expect(f.leftovers()).To(ConsistOf(And(HaveField("UID", keys.UnknownNamespace), HaveField("Records", 1))))

	f.writeDecisions(protocol.StorageDecisions{
		protocol.NamespaceDecisionKey(f.namespace, keys.UnknownNamespace): protocol.DecisionDiscard,
	})
	f.Eventually(f.leftovers).Should(BeEmpty())
	f.Expect(f.listRecordedRuns()).To(ConsistOf("ours Succeeded"))
}
