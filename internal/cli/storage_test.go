package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

func TestAnAdministratorHandsBackOrDiscardsWhatEarlierNamespacesLeft(t *testing.T) {
	g, box := NewWithT(t), newSandbox(t)
	namespace := box.flags[len(box.flags)-1]
	store := func(path string) string {
		file := filepath.Join(shared.cluster.GatewayDir(), path)
		g.Expect(os.MkdirAll(filepath.Dir(file), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(file, []byte("content"), 0o600)).To(Succeed())
		return file
	}
	run := keys.Owner{Namespace: namespace, Kind: protocol.OwnerKindRun, Name: "build", UID: string(uuid.NewUUID())}
	restored, stranger, installation := string(uuid.NewUUID()), string(uuid.NewUUID()), string(uuid.NewUUID())
	kept := store(keys.Path(run.NewKey(keys.ManagerWriter, true), restored))
	discarded := store(keys.Path(run.NewKey(keys.ManagerWriter, true), stranger))
	store(keys.InstallationsFolder + installation)
	storage := func(line string) outcome { return box.do(t, strings.Fields("storage "+line)...) }

	g.Expect(storage("list")).
		To(says(0, "^"+namespace+" +"+restored+" +0 +1 +7 B", stranger, "take-over "+installation))
	g.Expect(storage("hand-back " + namespace)).To(says(2, "2 deleted namespaces had the name"))
	g.Expect(storage("hand-back " + namespace + " wrong")).To(says(2, "with the UID wrong"))

	g.Expect(box.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "owner"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: "owner"}},
	})).To(Succeed())
	g.Expect(storage("hand-back " + namespace + " " + restored + " --as owner")).To(says(2, "in all namespaces"))

	g.Expect(storage("hand-back " + namespace + " " + restored)).To(says(0, "has what "+restored+" left"))
	g.Expect(storage("list")).To(And(says(0, stranger), Not(says(0, restored))))

	g.Expect(storage("discard " + namespace + " --yes")).To(says(2, "take it over first"))
	g.Expect(storage("take-over wrong")).To(says(2, "no repository has been used by"))
	g.Expect(storage("take-over " + installation)).To(says(0))
	g.Eventually(storage).WithArguments("discard " + namespace).Should(says(2, "add --yes"))
	g.Expect(discarded).To(BeAnExistingFile())
	g.Expect(storage("discard " + namespace + " --yes")).To(says(0))
	g.Eventually(discarded).WithPolling(50 * time.Millisecond).ShouldNot(BeAnExistingFile())
	g.Expect(kept).To(BeAnExistingFile())
}
