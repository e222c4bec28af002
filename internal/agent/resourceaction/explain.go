package resourceaction

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
)

// ending is an error that is already in the words of a stage's state.
type ending v1alpha1.State

func (e ending) Error() string { return e.Message }

func failed(reason, format string, args ...any) ending {
	return ending{Phase: v1alpha1.PhaseFailed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func errored(reason, format string, args ...any) ending {
	return ending{Phase: v1alpha1.PhaseError, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// explain returns the state in which an error leaves the stage.
func explain(err error) v1alpha1.State {
	end, worded := errors.AsType[ending](err)
	if !worded {
		end = answered(err)
	}
	return v1alpha1.State(end)
}

// denial matches the authorizer's refusal. A quota's or a policy's has the same status, but no role mends it.
var denial = regexp.MustCompile(`User "system:serviceaccount:([^:"]+):([^"]+)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)

func answered(err error) ending {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	switch match := denial.FindStringSubmatch(err.Error()); {
	case apierrors.IsForbidden(err) && match != nil:
		return denied(match[1], match[2], match[3], strings.TrimSuffix(match[4]+"."+match[5], "."), match[6])
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot set an ownerRef"):
		return errored(v1alpha1.ReasonForbidden, "%v; to change the owners of an object that exists, grant the stage's service account the verb delete on it", err)
	case apierrors.IsNotFound(err):
		return failed(v1alpha1.ReasonResourceMissing, "%v", err)
	case apierrors.IsAlreadyExists(err):
		return failed(v1alpha1.ReasonBadResponse, "%v: use the action apply, or metadata.generateName", err)
	case apierrors.IsUnsupportedMediaType(err):
		return failed(v1alpha1.ReasonBadResponse, "a custom kind takes no strategic patch: set patchType to merge or json")
	// The server answers 500 to an applied manifest that does not fit its kind's schema.
	case answered && strings.Contains(err.Error(), "failed to create typed patch object"),
		answered && refusal.Status().Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err):
		return failed(v1alpha1.ReasonBadResponse, "the API server refused it: %v", err)
	}
	return errored(v1alpha1.ReasonRequestFailed, "the request to the API server failed: %v", err)
}

func denied(home, account, verb, resource, namespace string) ending {
	verbs := verb
	if verb == "list" || verb == "watch" { // a wait takes both
		verbs = "list,watch"
	}
	where, role, flag := "across the cluster", "clusterrole", ""
	if namespace != "" {
		where, role, flag = "in namespace "+namespace, "role", " -n "+namespace
	}
	name := account + "-" + verb + "-" + resource
	return errored(v1alpha1.ReasonForbidden, "service account %s/%s may not %s %s %s: set serviceAccountName to one that may, or run "+
		"`kubectl create %s %s%s --verb=%s --resource=%s` and `kubectl create %[6]sbinding %[7]s%[8]s --%[6]s=%[7]s --serviceaccount=%[1]s:%[2]s`",
		home, account, verb, resource, where, role, name, flag, verbs, resource)
}
