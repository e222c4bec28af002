package server_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/storage/external"
	"windlass.dev/windlass/test/stores"
)

const repositories = `
- {name: misspelt, s3: {bucket: %[1]s, endpoint: %[2]q, secretRef: {name: s3}}, namespace: ["*"]}
- {name: private, s3: {bucket: %[1]s, endpoint: %[2]q, secretRef: {name: s3}, key: private}, namespaces: [team-*]}
- {name: absent, s3: {bucket: absent, endpoint: %[2]q, secretRef: {name: s3}}, namespaces: [%[4]s]}
- {name: late, s3: {bucket: %[1]s, endpoint: %[2]q, secretRef: {name: late}, key: late}, namespaces: [%[4]s]}
- {name: down, s3: {bucket: %[1]s, endpoint: %[3]q, secretRef: {name: s3}}, namespaces: [%[4]s]}
- {name: s3, s3: {bucket: %[1]s, endpoint: %[2]q, secretRef: {name: s3}, key: /some/prefix/}, namespaces: [test-*]}`

func (s *scene) secret(name string, data map[string]string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: name}, StringData: data}
	s.create(secret)
	s.t.Cleanup(func() { s.Expect(admin.Delete(context.Background(), secret)).To(Succeed()) })
	return secret
}

// The repositories that cannot work are there throughout.
func TestS3(t *testing.T) {
	s, bucket := newScene(t), stores.S3(t)
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotImplemented) }))
	t.Cleanup(down.Close)
	s.secret("s3", bucket.Secret)
	s.configure(fmt.Sprintf(repositories, bucket.Name, bucket.Endpoint, down.URL, s.namespace), "s3")
	run := s.run("build")
	in := func(repository string) owner {
		run.Repository = repository
		return run
	}
	s.Eventually(s.manager.tryPut).WithArguments(in("s3")).Should(Succeed())
	behave(t, "s3")

	objects, err := external.OpenBucket(s.ctx, &v1alpha1.Location{S3: &v1alpha1.BucketLocation{Bucket: bucket.Name, Endpoint: bucket.Endpoint}}, bucket.SecretDir(t))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(objects.ReadAll(s.ctx, "some/prefix/"+keys.Path(s.manager.put(in("s3"), "content").Key, s.namespaceUID))).To(BeEquivalentTo("content"))

	choice := "namespace " + s.namespace + " may use: absent, default, down, late, s3"
	s.Expect(s.manager.tryPut(in("default"))).To(Succeed())
	s.Expect(s.manager.tryPut(in("unknown"))).To(refused(http.StatusBadRequest, `there is no repository "unknown"; `+choice))
	s.Expect(s.manager.tryPut(in("private"))).To(refused(http.StatusForbidden, "repository private is not allowed here; "+choice))
	s.Expect(s.manager.tryPut(in("misspelt"))).To(refused(http.StatusFailedDependency, `unknown field "namespace"`))
	s.Expect(s.manager.tryPut(in("down"))).To(And(Satisfy(gatewayclient.IsUnavailable), MatchError(ContainSubstring("the store of repository down has failed"))))
	s.Expect(s.manager.curl(http.MethodGet, "/v1/blobs/absent/"+s.namespace+"/")).To(answered(http.StatusFailedDependency, "does not have its bucket"))
	s.Expect(s.manager.tryPut(in("late"))).To(refused(http.StatusFailedDependency, `has no Secret "late"`))

	wrong := maps.Clone(bucket.Secret)
	wrong["secretAccessKey"] = "wrong"
	late := s.secret("late", wrong)
	denied := refused(http.StatusFailedDependency, "the store of repository late refuses the gateway's credentials")
	s.Eventually(s.manager.tryPut).WithArguments(in("late")).Should(denied)
	_, err = s.manager.PutBytes(s.ctx, in("late").Scope, make([]byte, 3*large))
	s.Expect(err).To(denied)
	late.StringData = bucket.Secret
	s.Expect(admin.Update(s.ctx, late)).To(Succeed())
	s.Eventually(s.manager.tryPut).WithArguments(in("late")).Should(Succeed())
}
