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

func (f *fixture) createSecret(name string, data map[string]string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: name}, StringData: data}
	f.create(secret)
	f.t.Cleanup(func() { f.Expect(adminClient.Delete(context.Background(), secret)).To(Succeed()) })
	return secret
}

// The broken repositories stay configured for the whole test, beside the working ones.
func TestS3(t *testing.T) {
	f := newFixture(t)
	bucket := stores.S3(t)
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNotImplemented)
	}))
	t.Cleanup(down.Close)
	f.createSecret("s3", bucket.Secret)
	f.configure(fmt.Sprintf(repositories, bucket.Name, bucket.Endpoint, down.URL, f.namespace), "s3")
	run := f.createRun("build")
	in := func(repository string) owner {
		run.Repository = repository
		return run
	}
	f.Eventually(f.manager.tryPut).WithArguments(in("s3")).Should(Succeed())
	runStoreTests(t, "s3")

	location := &v1alpha1.Location{S3: &v1alpha1.BucketLocation{Bucket: bucket.Name, Endpoint: bucket.Endpoint}}
	objects, err := external.OpenBucket(f.ctx, location, bucket.SecretDir(t))
	f.Expect(err).NotTo(HaveOccurred())
	path := keys.Path(f.manager.put(in("s3"), "content").Key, f.namespaceUID)
	f.Expect(objects.ReadAll(f.ctx, "some/prefix/"+path)).To(BeEquivalentTo("content"))

	choice := "namespace " + f.namespace + " may use: absent, default, down, late, s3"
	f.Expect(f.manager.tryPut(in("default"))).To(Succeed())
	f.Expect(f.manager.tryPut(in("unknown"))).
		To(beRejectedWith(http.StatusBadRequest, `there is no repository "unknown"; `+choice))
	f.Expect(f.manager.tryPut(in("private"))).
		To(beRejectedWith(http.StatusForbidden, "repository private is not allowed here; "+choice))
	f.Expect(f.manager.tryPut(in("misspelt"))).
		To(beRejectedWith(http.StatusFailedDependency, `unknown field "namespace"`))
	f.Expect(f.manager.tryPut(in("down"))).
		To(And(
			Satisfy(gatewayclient.IsUnavailable),
			MatchError(ContainSubstring("the store of repository down has failed")),
		))
	f.Expect(f.manager.curl(http.MethodGet, "/v1/blobs/absent/"+f.namespace+"/")).
		To(haveResponse(http.StatusFailedDependency, "does not have its bucket"))
	f.Expect(f.manager.tryPut(in("late"))).To(beRejectedWith(http.StatusFailedDependency, `has no Secret "late"`))

	wrong := maps.Clone(bucket.Secret)
	wrong["secretAccessKey"] = "wrong"
	late := f.createSecret("late", wrong)
	denied := beRejectedWith(http.StatusFailedDependency,
		"the store of repository late refuses the gateway's credentials")
	f.Eventually(f.manager.tryPut).WithArguments(in("late")).Should(denied)
	_, err = f.manager.PutBytes(f.ctx, in("late").Scope, make([]byte, 3*largeSize))
	f.Expect(err).To(denied)
	late.StringData = bucket.Secret
	f.Expect(adminClient.Update(f.ctx, late)).To(Succeed())
	f.Eventually(f.manager.tryPut).WithArguments(in("late")).Should(Succeed())
}
