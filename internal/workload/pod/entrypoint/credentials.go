package entrypoint

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// credentials returns the logins that the pull secrets of a pod and of its service account hold for a
// repository. Like the kubelet, it goes on without a Secret that is of no use; unread tells of the first.
func credentials(ctx context.Context, reader client.Reader, pod *corev1.Pod, repository name.Repository) (logins []authn.AuthConfig, unread string, err error) {
	get := func(what, name string, into client.Object) error {
		problem := "does not exist"
		if validation.IsDNS1123Subdomain(name) == nil {
			err := reader.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, into)
			if apierrors.IsForbidden(err) {
				problem = "may not be read by the manager"
			} else if !apierrors.IsNotFound(err) {
				return err
			}
		}
		unread = cmp.Or(unread, fmt.Sprintf("%s %s %s", what, name, problem))
		return nil
	}
	var account corev1.ServiceAccount
	if err := get("service account", cmp.Or(pod.Spec.ServiceAccountName, "default"), &account); err != nil {
		return nil, "", err
	}
	for _, reference := range slices.Concat(pod.Spec.ImagePullSecrets, account.ImagePullSecrets) {
		var secret corev1.Secret
		if err := get("pull secret", reference.Name, &secret); err != nil {
			return nil, "", err
		}
		entries, valid := dockerConfig(&secret)
		if !valid {
			unread = cmp.Or(unread, fmt.Sprintf("pull secret %s is not a valid %s", reference.Name, corev1.SecretTypeDockerConfigJson))
		}
		// In reverse order, a longer path comes before its prefix, and a name before a wildcard.
		for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(entries))) {
			if covers(pattern, repository) && !slices.Contains(logins, entries[pattern]) {
				logins = append(logins, entries[pattern])
			}
		}
	}
	return logins, unread, nil
}

// dockerConfig reads a pull secret. The decoder's error is dropped, since it may quote the Secret.
func dockerConfig(secret *corev1.Secret) (entries map[string]authn.AuthConfig, valid bool) {
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	valid = secret.Type == corev1.SecretTypeDockerConfigJson && json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) == nil ||
		secret.Type == corev1.SecretTypeDockercfg && json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths) == nil
	return config.Auths, valid
}

// covers matches a key of a pull secret by the kubelet's rules: the same port, a glob for each label
// of the host, and a prefix of the path.
func covers(pattern string, repository name.Repository) bool {
	if !strings.Contains(pattern, "://") {
		pattern = "https://" + pattern
	}
	wanted, err := url.Parse(pattern)
	if err != nil {
		return false
	}
	if wanted.Host == "docker.io" {
		wanted.Host = name.DefaultRegistry
	}
	prefix := wanted.Path
	if strings.HasPrefix(prefix, "/v1/") || strings.HasPrefix(prefix, "/v2/") {
		prefix = prefix[len("/v1"):]
	}
	actual := url.URL{Host: repository.RegistryStr()}
	labels := strings.NewReplacer(".", "/")                                                        // so that * stops at a dot
	matched, _ := path.Match(labels.Replace(wanted.Hostname()), labels.Replace(actual.Hostname())) // a bad pattern matches nothing
	return matched && wanted.Port() == actual.Port() && strings.HasPrefix("/"+repository.RepositoryStr(), prefix)
}
