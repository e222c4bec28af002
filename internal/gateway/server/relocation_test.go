package server_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repoconfig"
	"windlass.dev/windlass/internal/gateway/server"
	"windlass.dev/windlass/test/stores"
)

// gatewayMay asks the API server whether the gateway may do something with Secrets of its own namespace.
func (f *fixture) gatewayMay(verb, secret string) bool {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   "system:serviceaccount:" + ownNamespace + ":windlass-gateway",
		Groups: []string{"system:authenticated", "system:serviceaccounts"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: ownNamespace, Verb: verb, Resource: "secrets", Name: secret,
		},
	}}
	f.create(review)
	return review.Status.Allowed
}

func TestTheGatewayMayReadOnlyTheSecretsThatItNeeds(t *testing.T) {
	f := newFixture(t)
	f.configure(`
- {name: greedy, namespaces: ["*"],
   s3: {bucket: b, endpoint: "http://127.0.0.1:1", secretRef: {name: `+protocol.ManagerCertificateSecret+`}}}
- {name: builds, namespaces: ["*"],
   s3: {bucket: b, endpoint: "http://127.0.0.1:1", secretRef: {name: builds}}}`, "builds")
	f.Eventually(f.gatewayMay).WithArguments("get", "builds").Should(BeTrue())
	for _, verb := range []string{"get", "list", "watch", "create", "update", "patch"} {
		for _, secret := range []string{protocol.ManagerCertificateSecret, "windlass-webhook-authority", "other", ""} {
			f.Expect(f.gatewayMay(verb, secret)).To(BeFalse(), "%s %q", verb, secret)
		}
	}
}

// savedLocations returns how many locations the gateway has saved.
func (f *fixture) savedLocations() (int, error) {
	var configMap corev1.ConfigMap
	key := client.ObjectKey{Namespace: ownNamespace, Name: repoconfig.LocationsConfigMap}
	err := adminClient.Get(f.ctx, key, &configMap)
	return len(configMap.Data), err
}

func TestReferencesKeepWorkingWhenARepositoryMoves(t *testing.T) {
	f := newFixture(t)
	bucket := stores.S3(t)
	clock := clocktesting.NewFakeClock(time.Now())
	volume := t.TempDir()
	f.restart(func(_ *rest.Config, options *server.Options) { options.Clock, options.Dir = clock, volume })
	f.createSecret("first", bucket.Secret)
	f.createSecret("second", bucket.Secret)
	listAt := func(place string) string {
		return fmt.Sprintf(`[{name: default, namespaces: ["*"],
			s3: {bucket: %s, endpoint: %q, key: %s, secretRef: {name: %[3]s}}}]`,
			bucket.Name, bucket.Endpoint, place)
	}
	run, log := f.createFinishedRun("build")
	user := f.createRun("user")
	blobs := []protocol.Blob{f.manager.put(run, "content"), f.manager.retain(run, "content")}
	entry := protocol.CacheEntry{Blobs: blobs[1:], MaxAge: 9000 * time.Hour}
	f.Expect(f.manager.PutCacheEntry(f.ctx, run.Scope, "hash", entry)).To(Succeed())
	everythingOpens := func() {
		t.Helper()
		for _, blob := range blobs {
			f.Eventually(f.manager.get).WithArguments(blob).Should(Equal("content"))
		}
		f.Expect(f.readLog(log)).To(Equal("said\n"))
		f.Expect(f.manager.LookupCacheEntry(f.ctx, user.Scope, "hash", entry.MaxAge)).NotTo(BeNil())
		f.Expect(f.listKeys(f.namespace + "/")).To(HaveLen(len(blobs) + 1))
	}

	f.configure(listAt("first"), protocol.DefaultRepository)
	f.Eventually(func() (int, error) {
		clock.Step(server.SweepInterval)
		return f.savedLocations()
	}).Should(Equal(1))
	blobs = append(blobs, f.manager.put(run, "content"))
	everythingOpens()
	f.Eventually(func() []string {
		clock.Step(server.SweepInterval)
		return f.listFiles(volume)
	}).Should(BeEmpty())

	// The list changes while the gateway is down, and the volume is given up.
	cluster.StopGateway()
	patch, err := json.Marshal(corev1.ConfigMap{Data: map[string]string{repoconfig.ConfigKey: listAt("second")}})
	f.Expect(err).NotTo(HaveOccurred())
	list := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: repoconfig.ConfigMap}}
	f.patch(list, string(patch))
	f.Eventually(f.gatewayMay).WithArguments("get", "second").Should(BeTrue())
	f.restart(func(_ *rest.Config, options *server.Options) { options.Dir, options.NoVolume = t.TempDir(), true })
	f.Eventually(f.savedLocations).Should(Equal(2))
	everythingOpens()
	blobs = append(blobs, f.manager.put(run, "content"))
	everythingOpens()

	f.delete(run.object)
	f.Eventually(f.listKeys).WithArguments(f.namespace + "/").Should(ConsistOf(log, blobs[1].Key))
}
