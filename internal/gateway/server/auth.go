package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	accountPrefix = "system:serviceaccount:"
	podNameExtra  = "authentication.kubernetes.io/pod-name"
	podUIDExtra   = "authentication.kubernetes.io/pod-uid"

	// reviewLife is how long a token is not reviewed again. The API server has a cache as long.
	reviewLife  = 10 * time.Second
	maxReviewed = 4096
	apiTimeout  = 30 * time.Second
)

// caller is whom a token stands for.
type caller struct {
	user    authenticationv1.UserInfo
	manager bool
	// namespace is that of a service account.
	namespace string
	// reader is true if the token is of the account wire.Reader, with the audience that this very request needs.
	reader bool
	// issued is when the token was made, to the second.
	issued time.Time
}

// credential is a token, as used for the requests that need one audience of a reader.
type credential struct {
	digest   [sha256.Size]byte
	audience string
}

// readerAudience returns the audience that a token of the account wire.Reader must have for a request.
// The admission policy grants each audience on a different right.
func readerAudience(r *http.Request) string {
	if key := r.PathValue("key"); key != "" {
		namespace, _, _ := strings.Cut(key, "/")
		return protocol.LogsAudience(namespace)
	}
	if r.Method == http.MethodDelete {
		return protocol.EraseHistoryAudience(r.PathValue("namespace"))
	}
	return protocol.HistoryAudience(r.PathValue("namespace"))
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

func (g *Gateway) authenticate(r *http.Request) (caller, error) {
	token := cmp.Or(r.Header.Get(protocol.TokenHeader), bearer(r))
	if token == "" {
		return caller{}, protocol.Errorf(http.StatusUnauthorized, "the request needs a bearer token with the audience %s", protocol.Audience)
	}
	readers := readerAudience(r)
	used := credential{sha256.Sum256([]byte(token)), readers}
	if known, found := g.reviewed.Get(used); found {
		return known.(caller), nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	review, err := g.tokens.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{protocol.Audience, readers}},
	}, metav1.CreateOptions{})
	if err != nil {
		return caller{}, fmt.Errorf("the API server cannot check the token: %w", err)
	}
	user, audience := review.Status.User, protocol.Audience
	from := caller{user: user, manager: user.Username == g.options.ManagerUser, reader: user.Username == accountPrefix+g.options.Namespace+":"+protocol.ReaderAccount}
	from.issued = issuedAt(token)
	if from.reader {
		audience = readers
	}
	// An authenticator that knows nothing of audiences accepts a token for any.
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, audience) {
		return caller{}, protocol.Errorf(http.StatusUnauthorized,
			"the token is not valid: it must have the audience %s, or for a reader %.100s, "+
				"and neither have expired nor have lost its pod or its account", protocol.Audience, readers)
	}
	if from.reader {
		if err := g.checkPolicy(ctx); err != nil {
			return caller{}, err
		}
	} else if account, found := strings.CutPrefix(user.Username, accountPrefix); found {
		from.namespace, _, _ = strings.Cut(account, ":")
	}
	g.reviewed.Add(used, from, reviewLife)
	return from, nil
}

// checkPolicy asks for a reader's token that the admission policy must refuse. Without the policy, anyone could have one.
func (g *Gateway) checkPolicy(ctx context.Context) error {
	type inForce struct{}
	if _, found := g.reviewed.Get(inForce{}); found {
		return nil
	}
	_, err := g.core.ServiceAccounts(g.options.Namespace).CreateToken(ctx, protocol.ReaderAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"none"}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		return protocol.Errorf(protocol.StatusMisconfigured, "history is closed while the ValidatingAdmissionPolicy %s is not in force: apply Windlass's manifests again", protocol.ReaderAccount)
	case !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+protocol.ReaderAccount+"'"):
		return fmt.Errorf("the API server cannot say whether the policy for history's tokens is in force: %w", err)
	}
	g.reviewed.Add(inForce{}, true, reviewLife)
	return nil
}

func managerOnly(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request, from caller) error {
		if !from.manager {
			return protocol.Errorf(http.StatusForbidden, "only the manager may ask for this, and %s is not the manager", from.user.Username)
		}
		return handle(w, r, from)
	}
}

func (c caller) mayEnter(namespace string) error {
	if !c.manager && (c.reader || c.namespace != namespace) {
		return protocol.Errorf(http.StatusForbidden, "what namespace %s keeps is only for its own service accounts, and %s is not one", namespace, c.user.Username)
	}
	return nil
}

// writer returns the name under which a caller may write in a namespace at this moment.
func (g *Gateway) writer(ctx context.Context, from caller, namespace string) (string, error) {
	if err := from.mayEnter(namespace); err != nil || from.manager {
		return keys.ManagerWriter, err
	}
	name, uid := from.user.Extra[podNameExtra], from.user.Extra[podUIDExtra]
	if len(name) != 1 || len(uid) != 1 {
		return "", protocol.Errorf(http.StatusForbidden, "only a pod may write, and this token is bound to none")
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	pod, err := g.core.Pods(namespace).Get(ctx, name[0], metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("the API server cannot say whether pod %s runs: %w", name[0], err)
	}
	if err != nil || string(pod.UID) != uid[0] || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return "", protocol.Errorf(http.StatusForbidden, "pod %s has ended, so its token may no longer write", name[0])
	}
	return uid[0], nil
}

// mayDelete lets those delete what runs have retained who may delete the runs.
func (g *Gateway) mayDelete(ctx context.Context, from caller, namespace string) error {
	runs := resources[protocol.OwnerKindRun]
	allowed, err := g.allows(ctx, from, authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "delete", Group: runs.Group, Resource: runs.Resource,
	})
	if err == nil && !allowed {
		return protocol.Errorf(http.StatusForbidden,
			"%s may not delete workflowruns in namespace %s, so neither what they have retained",
			from.user.Username, namespace)
	}
	return err
}

// mayReadLogs reports whether a caller may read a namespace's archived logs, which takes the right that live logs do.
func (g *Gateway) mayReadLogs(ctx context.Context, from caller, namespace string) (bool, error) {
	// The manager loads any key that a user's value refers to, so it must not be able to load a log.
	if from.manager || from.reader {
		return from.reader, nil
	}
	return g.allows(ctx, from, authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "get", Resource: "pods", Subresource: "log",
	})
}

// allows asks the API server whether a caller has a right.
func (g *Gateway) allows(ctx context.Context, from caller, right authorizationv1.ResourceAttributes) (bool, error) {
	question := authorizationv1.SubjectAccessReviewSpec{
		User: from.user.Username, UID: from.user.UID, Groups: from.user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &right,
	}
	for key, values := range from.user.Extra {
		question.Extra[key] = authorizationv1.ExtraValue(values)
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	review, err := g.access.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("the API server cannot check the permission: %w", err)
	}
	return review.Status.Allowed, nil
}
