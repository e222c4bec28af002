package resourceaction

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/resource"
)

func thing(uid string, version int, state string) string {
	const format = `{"apiVersion":"v1","kind":"Thing",` +
		`"metadata":{"name":"a","uid":%q,"resourceVersion":"%d"},"state":%q}`
	return fmt.Sprintf(format, uid, version, state)
}

func event(kind, object string) string { return `{"type":"` + kind + `","object":` + object + "}\n" }

func list(items string) string {
	return `{"apiVersion":"v1","kind":"ThingList","metadata":{"resourceVersion":"9"},"items":[` + items + `]}`
}

// exchange is an expected request, such as "watch 1" (its verb and resourceVersion), and the response to it.
// The server ends the connection after the response.
type exchange struct{ request, answer string }

func TestTheWaitResumes(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for an informer's backoff")
	}
	const expiredStatus = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}`
	expired := exchange{"watch 1", event("ERROR", expiredStatus)}
	deleted := &runner.Failure{
		IsStepFault: true,
		Reason:      v1alpha1.ReasonResourceMissing,
		Message:     "Thing a was deleted before successCondition held",
	}
	for name, each := range map[string]struct {
		script []exchange
		want   *runner.Failure
	}{
		"from the last version seen": {script: []exchange{
			{"watch 1", event("MODIFIED", thing("u", 2, "busy"))},
			{"watch 2", event("MODIFIED", thing("u", 3, "done")) + event("DELETED", thing("u", 4, "gone"))},
		}},
		"from a list when it is too far behind": {script: []exchange{expired, {"list 1", list(thing("u", 8, "done"))}}},
		"and misses no deletion":                {script: []exchange{expired, {"list 1", list("")}}, want: deleted},
		"and takes no namesake for the object": {
			script: []exchange{expired, {"list 1", list(thing("other", 8, "done"))}}, want: deleted,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var next atomic.Int32
			mux := http.NewServeMux()
			mux.HandleFunc("/api/v1", func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, `{"resources":[{"name":"things","kind":"Thing"}]}`)
			})
			mux.HandleFunc("/api/v1/things/a", func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, thing("u", 1, "new"))
			})
			mux.HandleFunc("/api/v1/things", func(w http.ResponseWriter, r *http.Request) {
				step, verb := int(next.Add(1))-1, "list "
				if step >= len(each.script) {
					<-r.Context().Done()
					return
				}
				if r.URL.Query().Has("watch") {
					verb = "watch "
				}
				if got := verb + r.URL.Query().Get("resourceVersion"); got != each.script[step].request {
					t.Errorf("request %d is %q, not %q", step, got, each.script[step].request)
				}
				_, _ = io.WriteString(w, each.script[step].answer)
			})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				mux.ServeHTTP(w, r)
			}))
			defer server.Close()

			result := run(t.Context(), &rest.Config{Host: server.URL}, &resource.Job{Resource: v1alpha1.Resource{
				Action:           v1alpha1.ActionGet,
				Target:           &v1alpha1.ResourceTarget{APIVersion: "v1", Kind: "Thing", Name: "a"},
				SuccessCondition: new(v1alpha1.Condition("resource.state == 'done'")),
			}}, nil)
			NewWithT(t).Expect(result.Failure).To(Equal(each.want))
		})
	}
}
