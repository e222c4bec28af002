package resourceaction

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"windlass.dev/windlass/api/v1alpha1"
)

// accessReviewPath is where a user asks what they may do. Kubernetes' default roles allow that to every user.
const accessReviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

// denialPattern matches the message with which the API server's authorizer denies a request. A quota or an admission
// policy also responds with 403, but granting a role would not help there.
var denialPattern = regexp.MustCompile(`User "system:serviceaccount:([^:"]+):([^"]+)" ` +
	`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?`)

// denial is a request for which the stage's service account has no permission.
type denial struct {
	accountNamespace, accountName string

	verb     string
	resource schema.GroupResource
	// namespace is empty for a request at the cluster scope.
	namespace string
}

func parseDenial(err error) (denial, bool) {
	match := denialPattern.FindStringSubmatch(err.Error())
	if match == nil || !apierrors.IsForbidden(err) {
		return denial{}, false
	}
	return denial{
		accountNamespace: match[1],
		accountName:      match[2],
		verb:             match[3],
		resource:         schema.GroupResource{Resource: match[4], Group: match[5]},
		namespace:        match[6],
	}, true
}

// describe returns the stage's message. It names the denied verb and the other missing verbs, and gives the commands
// that grant all of them.
func (d denial) describe(otherVerbs []string) string {
	where, roleKind, namespaceFlag := "across the cluster", "clusterrole", ""
	if d.namespace != "" {
		where, roleKind, namespaceFlag = "in namespace "+d.namespace, "role", " -n "+d.namespace
	}
	problem := fmt.Sprintf("service account %s/%s may not %s %s %s",
		d.accountNamespace, d.accountName, d.verb, d.resource, where)
	if len(otherVerbs) > 0 {
		problem += ", nor " + strings.Join(otherVerbs, " or ") + " them, which the stage also needs"
	}
	roleName := d.accountName + "-" + d.verb + "-" + d.resource.String()
	verbs := strings.Join(append([]string{d.verb}, otherVerbs...), ",")
	createRole := fmt.Sprintf("kubectl create %s %s%s --verb=%s --resource=%s",
		roleKind, roleName, namespaceFlag, verbs, d.resource)
	createBinding := fmt.Sprintf("kubectl create %sbinding %s%s --%s=%s --serviceaccount=%s:%s",
		roleKind, roleName, namespaceFlag, roleKind, roleName, d.accountNamespace, d.accountName)
	return fmt.Sprintf("%s: set serviceAccountName to one that may, or run `%s` and `%s`",
		problem, createRole, createBinding)
}

// findOtherMissingVerbs returns the verbs, other than the denied one, that the job needs and its service account lacks.
// The API server stops at the first missing verb, so without this a user would find them one failed run at a time.
func (a *action) findOtherMissingVerbs(ctx context.Context, denied denial) []string {
	if a.target == nil || a.target.resource != denied.resource {
		return nil
	}
	return slices.DeleteFunc(a.requiredVerbs(), func(verb string) bool {
		return verb == denied.verb || a.isAllowed(ctx, verb, denied.namespace)
	})
}

// requiredVerbs returns every verb that the job may use on its target. Some depend on what the job finds: an apply uses
// `create` only if the object is new, and a delete waits only for an object with a finalizer or a grace period.
func (a *action) requiredVerbs() []string {
	var verbs []string
	hasSelector := a.target.Selector != ""
	switch a.job.Action {
	case v1alpha1.ActionCreate:
		verbs = []string{"create"}
	case v1alpha1.ActionPatch:
		verbs = []string{"patch"}
	case v1alpha1.ActionDelete:
		verbs = []string{"delete"}
	case v1alpha1.ActionGet:
		if !hasSelector {
			verbs = []string{"get"}
		}
	default: // The action is apply.
		verbs = []string{"patch", "create"}
	}
	mayWait := a.job.SuccessCondition != nil || a.job.Action == v1alpha1.ActionDelete
	if hasSelector || mayWait {
		verbs = append(verbs, "list")
	}
	if mayWait {
		verbs = append(verbs, "watch")
	}
	return verbs
}

// isAllowed asks the API server whether the stage's service account may use a verb on the target. If the server does
// not say, the verb counts as missing, so that the commands in the message are sure to be enough.
func (a *action) isAllowed(ctx context.Context, verb, namespace string) bool {
	attributes := &authorizationv1.ResourceAttributes{
		Namespace: namespace,
		Verb:      verb,
		Group:     a.target.resource.Group,
		Resource:  a.target.resource.Resource,
		Name:      a.target.Name, // A role may be limited to certain names.
	}
	if verb == "create" && a.job.Action == v1alpha1.ActionCreate {
		attributes.Name = "" // The URL of a POST has no name, so the authorizer sees none.
	}
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"},
		Spec:     authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
	}
	body, _ := json.Marshal(review) // Strings always encode.
	request := a.target.restClient.Post().AbsPath(accessReviewPath).SetHeader("Content-Type", "application/json")
	err := decodeResponse(request.Body(body).Do(ctx), &review)
	return err == nil && review.Status.Allowed
}
