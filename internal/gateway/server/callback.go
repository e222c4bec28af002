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
	jsonpatch "gomodules.xyz/jsonpatch/v2"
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
	maxReportSize = 128 << 10
	// callbacksPerSecond limits the load that unauthenticated senders can put on the API server. Checking a callback's
	// token takes a request there.
	callbacksPerSecond = 200
	// completedByCallback is recorded as the author of a report, because the sender is known only by its token.
	completedByCallback = "callback"
)

// callbackHandler receives the results that delegates report, and writes each to its task in a TaskSet. A callback's
// token is valid for that one task. The TaskSet's status has the token's hash, so the gateway stores nothing itself.
type callbackHandler struct {
	cluster client.Client
	limiter *rate.Limiter
}

// callbackBody is the JSON that a delegate sends.
type callbackBody struct {
	Phase   v1alpha1.Phase  `json:"phase"`
	Message string          `json:"message"`
	Outputs v1alpha1.Values `json:"outputs"`
	// Token is for a service that cannot set the Authorization header.
	Token string `json:"token"`
}

func newCallbackHandler(cluster client.Client) *callbackHandler {
	return &callbackHandler{cluster: cluster, limiter: rate.NewLimiter(callbacksPerSecond, callbacksPerSecond)}
}

func (h *callbackHandler) handle(w http.ResponseWriter, r *http.Request) error {
	if !h.limiter.Allow() {
		w.Header().Set("Retry-After", "1")
		return protocol.Errorf(http.StatusTooManyRequests, "there are too many callbacks: try again in a second")
	}
	var body callbackBody
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReportSize))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return protocol.Errorf(http.StatusRequestEntityTooLarge, "a report may have at most 128 KiB")
	}
	if err != nil {
		return protocol.Errorf(http.StatusBadRequest, "a report is JSON with phase, message and outputs: %v", err)
	}

	bearerToken, _ := protocol.BearerToken(r.Header)
	token := cmp.Or(bearerToken, body.Token)
	key := client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("taskset")}
	report := v1alpha1.StageResult{
		Phase:       body.Phase,
		Message:     body.Message,
		Outputs:     body.Outputs,
		CompletedBy: completedByCallback,
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		return h.storeReport(ctx, key, r.PathValue("task"), token, report)
	})
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// storeReport checks the token, and writes the report to the task unless that already has one or has been cancelled.
func (h *callbackHandler) storeReport(
	ctx context.Context, key client.ObjectKey, taskName, token string, report v1alpha1.StageResult,
) error {
	// A TaskSet that is missing or has an impossible name gets the same response as a wrong token, so that a sender
	// cannot find out which ones exist. For the same reason, the API server's error is not passed on.
	var taskSet v1alpha1.TaskSet
	if validation.IsDNS1123Label(key.Namespace) == nil && validation.IsDNS1123Subdomain(key.Name) == nil {
		if err := h.cluster.Get(ctx, key, &taskSet); client.IgnoreNotFound(err) != nil {
			return errors.New("the API server cannot check the token")
		}
	}
	taskStatus := taskSet.Status.Result(taskName)
	index := slices.IndexFunc(taskSet.Spec.Tasks, func(task v1alpha1.Task) bool { return task.Name == taskName })
	if taskStatus == nil || index < 0 || !matchesHash(token, taskStatus.TokenHash) {
		return protocol.Errorf(http.StatusUnauthorized,
			"the token is not that of this callback, or its run is gone: send callback.token as a bearer token")
	}

	report = maskSecrets(report, token, taskStatus.SecretDigests)
	// The manager sets cancel before it ends an attempt that has no report, and it honours a report that was stored
	// before that. So a report that is accepted here always counts.
	task := taskSet.Spec.Tasks[index]
	switch {
	case task.Report != nil && isSameReport(*task.Report, report):
		return nil // The delegate is repeating a report because it did not get the response.
	case task.Report != nil:
		return protocol.Errorf(http.StatusConflict, "the attempt has a result already, and there is only one")
	case task.Cancel || taskSet.DeletionTimestamp != nil:
		return protocol.Errorf(http.StatusGone, "the attempt has ended")
	}
	return h.patchReport(ctx, &taskSet, index, report)
}

func matchesHash(token, tokenHash string) bool {
	return subtle.ConstantTimeCompare([]byte(tokenHash), []byte(protocol.HashToken(token))) == 1
}

// patchReport uses a JSON patch because that keeps large integers exact. The patch includes the resource version, so of
// two concurrent reports only the first is stored.
func (h *callbackHandler) patchReport(
	ctx context.Context, taskSet *v1alpha1.TaskSet, taskIndex int, report v1alpha1.StageResult,
) error {
	patch, err := json.Marshal([]jsonpatch.Operation{
		jsonpatch.NewOperation("replace", "/metadata/resourceVersion", taskSet.ResourceVersion),
		jsonpatch.NewOperation("add", fmt.Sprintf("/spec/tasks/%d/report", taskIndex), report),
	})
	if err != nil {
		return fmt.Errorf("encoding the report: %w", err)
	}
	err = h.cluster.Patch(ctx, taskSet, client.RawPatch(types.JSONPatchType, patch))
	if statusErr, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) {
		return protocol.Errorf(http.StatusUnprocessableEntity, "%s", describeInvalidReport(statusErr))
	}
	if err != nil {
		return fmt.Errorf("storing the report: %w", err)
	}
	return nil
}

// maskSecrets hides the callback's token in a report, and the values of the Secrets that were sent to the delegate.
func maskSecrets(report v1alpha1.StageResult, token string, secretDigests []string) v1alpha1.StageResult {
	redactor := redact.FromDigests(token, secretDigests)
	redactor.Add(token)
	report.Message = redactor.MaskString(report.Message)
	report.Outputs = maps.Clone(report.Outputs)
	for name, value := range report.Outputs {
		masked := redactor.MaskDocument(value.Raw)
		if !json.Valid(masked) {
			// The secret included some of the JSON's own syntax, so the whole value is replaced.
			masked = []byte(strconv.Quote(redact.Mask))
		}
		report.Outputs[name] = v1alpha1.Value{Raw: masked}
	}
	return report
}

// isSameReport compares two reports as JSON values, because the API server may have reordered the keys of the outputs.
func isSameReport(a, b v1alpha1.StageResult) bool {
	toTree := func(report v1alpha1.StageResult) strictjson.Tree {
		// Neither step can fail, because the report was decoded from JSON.
		encoded, _ := json.Marshal(report)
		tree, _ := strictjson.Parse(encoded)
		return tree
	}
	return reflect.DeepEqual(toTree(a), toTree(b))
}

// describeInvalidReport lists admission's objections with field paths that start at the report, because the delegate
// knows nothing of the TaskSet.
func describeInvalidReport(err *apierrors.StatusError) string {
	var lines []string
	for _, cause := range ptr.Deref(err.ErrStatus.Details, metav1.StatusDetails{}).Causes {
		_, fieldPath, _ := strings.Cut(cause.Field, ".report.")
		lines = append(lines, fieldPath+": "+cause.Message)
	}
	return cmp.Or(strings.Join(lines, "\n"), err.Error())
}
