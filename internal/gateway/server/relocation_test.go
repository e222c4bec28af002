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
func (s *scene) gatewayMay(verb, secret string) bool {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   "system:serviceaccount:" + ownNamespace + ":windlass-gateway",
		Groups: []string{"system:authenticated", "system:serviceaccounts"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: ownNamespace, Verb: verb, Resource: "secrets", Name: secret,
		},
	}}
	s.create(review)
	return review.Status.Allowed
}

func TestTheGatewayMayReadOnlyTheSecretsThatItNeeds(t *testing.T) {
	s := newScene(t)
	s.configure(`
- {name: greedy, namespaces: ["*"],
   s3: {bucket: b, endpoint: "http://127.0.0.1:1", secretRef: {name: `+protocol.ManagerCertificateSecret+`}}}
- {name: builds, namespaces: ["*"],
   s3: {bucket: b, endpoint: "http://127.0.0.1:1", secretRef: {name: builds}}}`, "builds")
	s.Eventually(s.gatewayMay).WithArguments("get", "builds").Should(BeTrue())
	for _, verb := range []string{"get", "list", "watch", "create", "update", "patch"} {
		for _, secret := range []string{protocol.ManagerCertificateSecret, "windlass-webhook-authority", "other", ""} {
			s.Expect(s.gatewayMay(verb, secret)).To(BeFalse(), "%s %q", verb, secret)
		}
	}
}

// savedLocations returns how many locations the gateway has saved.
func (s *scene) savedLocations() (int, error) {
	var configMap corev1.ConfigMap
	err := admin.Get(s.ctx, client.ObjectKey{Namespace: ownNamespace, Name: repoconfig.LocationsConfigMap}, &configMap)
	return len(configMap.Data), err
}

func TestReferencesKeepWorkingWhenARepositoryMoves(t *testing.T) {
	s, bucket := newScene(t), stores.S3(t)
	clock, volume := clocktesting.NewFakeClock(time.Now()), t.TempDir()
	s.restart(func(_ *rest.Config, options *server.Options) { options.Clock, options.Dir = clock, volume })
	s.secret("first", bucket.Secret)
	s.secret("second", bucket.Secret)
	listAt := func(place string) string {
		return fmt.Sprintf(`[{name: default, namespaces: ["*"],
			s3: {bucket: %s, endpoint: %q, key: %s, secretRef: {name: %[3]s}}}]`,
			bucket.Name, bucket.Endpoint, place)
	}
	run, log := s.finished("build")
	user := s.run("user")
	blobs := []protocol.Blob{s.manager.put(run, "content"), s.manager.retain(run, "content")}
	entry := protocol.CacheEntry{Blobs: blobs[1:], MaxAge: 9000 * time.Hour}
	s.Expect(s.manager.PutCacheEntry(s.ctx, run.Scope, "hash", entry)).To(Succeed())
	everythingOpens := func() {
		t.Helper()
		for _, blob := range blobs {
			s.Eventually(s.manager.get).WithArguments(blob).Should(Equal("content"))
		}
		s.Expect(s.log(log)).To(Equal("said\n"))
		s.Expect(s.manager.LookupCacheEntry(s.ctx, user.Scope, "hash", entry.MaxAge)).NotTo(BeNil())
		s.Expect(s.keys(s.namespace + "/")).To(HaveLen(len(blobs) + 1))
	}

	s.configure(listAt("first"), protocol.DefaultRepository)
	s.Eventually(func() (int, error) {
		clock.Step(server.SweepInterval)
		return s.savedLocations()
	}).Should(Equal(1))
	blobs = append(blobs, s.manager.put(run, "content"))
	everythingOpens()
	s.Eventually(func() []string {
		clock.Step(server.SweepInterval)
		return s.files(volume)
	}).Should(BeEmpty())

	// The list changes while the gateway is down, and the volume is given up.
	cluster.StopGateway()
	patch, err := json.Marshal(corev1.ConfigMap{Data: map[string]string{repoconfig.ConfigKey: listAt("second")}})
	s.Expect(err).NotTo(HaveOccurred())
	list := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: repoconfig.ConfigMap}}
	s.patch(list, string(patch))
	s.Eventually(s.gatewayMay).WithArguments("get", "second").Should(BeTrue())
	s.restart(func(_ *rest.Config, options *server.Options) { options.Dir, options.NoVolume = t.TempDir(), true })
	s.Eventually(s.savedLocations).Should(Equal(2))
	everythingOpens()
	blobs = append(blobs, s.manager.put(run, "content"))
	everythingOpens()

	s.delete(run.object)
	s.Eventually(s.keys).WithArguments(s.namespace + "/").Should(ConsistOf(log, blobs[1].Key))
}
