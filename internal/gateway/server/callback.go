package server

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/strictjson"
	"windlass.dev/windlass/internal/storage/redact"
)

const (
	maxReport = 128 << 10
	// callbacksPerSecond bounds what strangers can cost the API server, since a token is checked there.
	callbacksPerSecond = 200
	// reporter stands for whoever had the token.
	reporter = "callback"
)

// callbacks takes the reports of delegates. A token is good for one task of one TaskSet, whose status
// has its hash, so the gateway keeps nothing.
type callbacks struct {
	client  client.Client
	limiter *rate.Limiter
}

func newCallbacks(cluster client.Client) *callbacks {
	return &callbacks{client: cluster, limiter: rate.NewLimiter(callbacksPerSecond, callbacksPerSecond)}
}

func (c *callbacks) report(w http.ResponseWriter, r *http.Request) error {
	if !c.limiter.Allow() {
		w.Header().Set("Retry-After", "1")
		return protocol.Errorf(http.StatusTooManyRequests, "there are too many callbacks: try again in a second")
	}
	var report struct {
		Phase   v1alpha1.Phase  `json:"phase"`
		Message string          `json:"message"`
		Outputs v1alpha1.Values `json:"outputs"`
		// Token is for a service that cannot set a header.
		Token string `json:"token"`
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReport))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&report); errors.As(err, new(*http.MaxBytesError)) {
		return protocol.Errorf(http.StatusRequestEntityTooLarge, "a report may have at most 128 KiB")
	} else if err != nil {
		return protocol.Errorf(http.StatusBadRequest, "a report is JSON with phase, message and outputs: %v", err)
	}
	if token := bearer(r); token != "" {
		report.Token = token
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	key := client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("taskset")}
	result := v1alpha1.StageResult{Phase: report.Phase, Message: report.Message, Outputs: report.Outputs, CompletedBy: reporter}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return c.record(ctx, key, r.PathValue("task"), report.Token, result) })
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (c *callbacks) record(ctx context.Context, key client.ObjectKey, name, token string, result v1alpha1.StageResult) error {
	var set v1alpha1.TaskSet
	if validation.IsDNS1123Label(key.Namespace) == nil && validation.IsDNS1123Subdomain(key.Name) == nil {
		if err := c.client.Get(ctx, key, &set); client.IgnoreNotFound(err) != nil {
			return errors.New("the API server cannot check the token")
		}
	}
	claim, i := set.Status.Result(name), slices.IndexFunc(set.Spec.Tasks, func(task v1alpha1.Task) bool { return task.Name == name })
	if claim == nil || i < 0 || subtle.ConstantTimeCompare([]byte(claim.TokenHash), []byte(protocol.HashToken(token))) != 1 {
		return protocol.Errorf(http.StatusUnauthorized, "the token is not that of this callback, or its run is gone: send callback.token as a bearer token")
	}
	result = maskSecrets(result, token, claim.SecretDigests)
	// The manager ends an attempt without a report only after it has set cancel, and a report that was stored
	// before that counts.
	switch task := set.Spec.Tasks[i]; {
	case task.Report != nil && sameReport(*task.Report, result): // its answer was lost
		return nil
	case task.Report != nil:
		return protocol.Errorf(http.StatusConflict, "the attempt has a result already, and there is only one")
	case task.Cancel || set.DeletionTimestamp != nil:
		return protocol.Errorf(http.StatusGone, "the attempt has ended")
	}
	encoded, _ := json.Marshal(result) // it was decoded from JSON
	// A JSON patch keeps integers exact, and the version makes the first report the only one.
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/metadata/resourceVersion","value":%q},{"op":"add","path":"/spec/tasks/%d/report","value":%s}]`,
		set.ResourceVersion, i, encoded)
	err := c.client.Patch(ctx, &set, client.RawPatch(types.JSONPatchType, patch))
	if status, refused := errors.AsType[*apierrors.StatusError](err); refused && apierrors.IsInvalid(err) {
		return protocol.Errorf(http.StatusUnprocessableEntity, "%s", mistakes(status))
	}
	return err
}

// maskSecrets masks the callback's token in a report, and the Secrets that the delegate was sent.
func maskSecrets(result v1alpha1.StageResult, token string, digests []string) v1alpha1.StageResult {
	redactor := redact.FromDigests(token, digests)
	redactor.Add(token)
	result.Message = redactor.MaskString(result.Message)
	result.Outputs = maps.Clone(result.Outputs)
	for name, value := range result.Outputs {
		masked := redactor.MaskDocument(value.Raw)
		if !json.Valid(masked) { // the secret was itself a piece of JSON
			masked = []byte(strconv.Quote(redact.Mask))
		}
		result.Outputs[name] = v1alpha1.Value{Raw: masked}
	}
	return result
}

func sameReport(a, b v1alpha1.StageResult) bool {
	canonical := func(result v1alpha1.StageResult) (tree strictjson.Tree) {
		encoded, _ := json.Marshal(result) // it was decoded from JSON
		tree, _ = strictjson.Parse(encoded)
		return tree
	}
	return reflect.DeepEqual(canonical(a), canonical(b))
}

// mistakes words a refusal in the terms of the report, and not of the TaskSet.
func mistakes(status *apierrors.StatusError) string {
	var lines []string
	for _, cause := range ptr.Deref(status.ErrStatus.Details, metav1.StatusDetails{}).Causes {
		_, field, _ := strings.Cut(cause.Field, ".report.")
		lines = append(lines, field+": "+cause.Message)
	}
	return cmp.Or(strings.Join(lines, "\n"), status.Error())
}
