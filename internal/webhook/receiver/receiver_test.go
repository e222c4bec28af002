package receiver

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/compile"
)

// fixture is an API server with one webhook trigger, whose token is "key".
type fixture struct {
	*WithT
	t      *testing.T
	server client.WithWatch
	clock  *clocktesting.FakePassiveClock
	secret *corev1.Secret
	// reads counts the requests that no cache would answer.
	reads int
}

func newFixture(t *testing.T, concurrency v1alpha1.ConcurrencyPolicy) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, clock: clocktesting.NewFakePassiveClock(time.Now())}
	f.secret = &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "s"},
		Data:       map[string][]byte{"k": []byte("key\n")},
	}
	var workflow v1alpha1.Workflow
	f.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata: {namespace: ns, name: w, uid: u}
spec:
  stages: [{name: a, sleep: 1s}]
  triggers: [{name: t, webhook: {secretKeyRef: {name: s, key: k}}, concurrency: %s}]`, concurrency),
		&workflow)).To(Succeed())
	scheme := runtime.NewScheme()
	f.Expect([]error{corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)}).To(HaveEach(Succeed()))
	f.server = fake.NewClientBuilder().
		WithScheme(scheme).
		WithObjects(&workflow, f.secret).
		WithStatusSubresource(&workflow).
		Build()
	return f
}

// newReplica returns a manager's receiver, as a function that delivers to it.
func (f *fixture) newReplica(faults interceptor.Funcs) func(token, id string) int {
	live := interceptor.NewClient(f.server, interceptor.Funcs{
		Get: func(
			ctx context.Context,
			server client.WithWatch,
			key client.ObjectKey,
			object client.Object,
			_ ...client.GetOption,
		) error {
			f.reads++
			return server.Get(ctx, key, object)
		},
	})
	mux := http.NewServeMux()
	cached := interceptor.NewClient(f.server, faults)
	mux.Handle(protocol.DeliveryRoute, newReceiver(cached, live, &events.FakeRecorder{}, compile.NewCache(), f.clock))
	return func(token, id string) int {
		body := strings.NewReader("{}")
		request := httptest.NewRequestWithContext(f.t.Context(), http.MethodPost, "/v1/hooks/ns/w/t", body)
		response := httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Idempotency-Key", id)
		if strings.HasPrefix(id, "gitlab") {
			request.Header.Set("X-Gitlab-Token", token)
		}
		mux.ServeHTTP(response, request)
		if response.Code == http.StatusTooManyRequests {
			f.Expect(response.Header().Get("Retry-After")).NotTo(BeEmpty())
		}
		return response.Code
	}
}

func (f *fixture) runs() []v1alpha1.WorkflowRun {
	var runs v1alpha1.WorkflowRunList
	f.Expect(f.server.List(f.t.Context(), &runs)).To(Succeed())
	return runs.Items
}

func TestOnlyNewAndAuthenticDeliveriesUseUpTheRate(t *testing.T) {
	f := newFixture(t, v1alpha1.ConcurrencyAllow)
	send := f.newReplica(interceptor.Funcs{})
	for i := range burst {
		f.Expect([]int{send("wrong", "x"), send("key", strconv.Itoa(i)), send("key", "0")}).
			To(HaveExactElements(http.StatusUnauthorized, http.StatusAccepted, http.StatusOK))
	}
	f.Expect(send("key", "next")).To(Equal(http.StatusTooManyRequests))
	f.Expect(send("key", "gitlab-next")).To(Equal(http.StatusServiceUnavailable))
	f.clock.SetTime(f.clock.Now().Add(time.Second))
	f.Expect(send("key", "next")).To(Equal(http.StatusAccepted))
}

func TestStrangersShareOneReadOfTheSecretWhichExpires(t *testing.T) {
	f := newFixture(t, v1alpha1.ConcurrencyAllow)
	send := f.newReplica(interceptor.Funcs{})
	for _, value := range []string{"", "new"} {
		f.secret.Data["k"], f.reads = []byte(value), 0
		f.Expect(f.server.Update(t.Context(), f.secret)).To(Succeed())
		f.clock.SetTime(f.clock.Now().Add(2 * secretTTL))
		for range 10 {
			f.Expect([]int{send("", ""), send("key", "")}).To(HaveEach(http.StatusUnauthorized))
		}
		f.Expect(f.reads).To(Equal(1))
	}
	f.Expect(send("new", "")).To(Equal(http.StatusAccepted))
}

func TestAnotherReplicaGetsAhead(t *testing.T) {
	for _, each := range []struct {
		concurrency v1alpha1.ConcurrencyPolicy
		id          string
		want, runs  int
	}{
		{v1alpha1.ConcurrencyAllow, "a", http.StatusOK, 1},
		{v1alpha1.ConcurrencyForbid, "b", http.StatusOK, 1},
		{v1alpha1.ConcurrencyQueue, "b", http.StatusAccepted, 2},
	} {
		f := newFixture(t, each.concurrency)
		other := f.newReplica(interceptor.Funcs{})
		send := f.newReplica(interceptor.Funcs{Create: func(
			ctx context.Context, server client.WithWatch, run client.Object, _ ...client.CreateOption,
		) error {
			err := server.Create(ctx, run)
			f.Expect(other("key", "a")).To(Equal(http.StatusAccepted))
			return err
		}})
		f.Expect(send("key", each.id)).To(Equal(each.want))
		f.Expect(f.runs()).To(HaveLen(each.runs))
	}
}
