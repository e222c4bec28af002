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

// credentials is what a pod's pull secrets hold for one repository.
type credentials struct {
	logins []authn.AuthConfig
	// firstProblem describes the first service account or pull secret that could not be used.
	firstProblem string
}

// findCredentials reads the pull secrets of a pod and of its service account. Like the kubelet, it goes on without a
// Secret that is missing or invalid.
func findCredentials(
	ctx context.Context, reader client.Reader, pod *corev1.Pod, repository name.Repository,
) (credentials, error) {
	var found credentials
	var account corev1.ServiceAccount
	accountKey := client.ObjectKey{Namespace: pod.Namespace, Name: cmp.Or(pod.Spec.ServiceAccountName, "default")}
	if err := found.getOptional(ctx, reader, "service account", accountKey, &account); err != nil {
		return credentials{}, err
	}
	for _, reference := range slices.Concat(pod.Spec.ImagePullSecrets, account.ImagePullSecrets) {
		var secret corev1.Secret
		secretKey := client.ObjectKey{Namespace: pod.Namespace, Name: reference.Name}
		if err := found.getOptional(ctx, reader, "pull secret", secretKey, &secret); err != nil {
			return credentials{}, err
		}
		loginsByPattern, isValid := parsePullSecret(&secret)
		if !isValid {
			found.noteProblem("pull secret %s is not a valid %s", reference.Name, corev1.SecretTypeDockerConfigJson)
		}
		// In reverse order, a longer path comes before its prefix, and a name before a wildcard.
		for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(loginsByPattern))) {
			login := loginsByPattern[pattern]
			if matchesRepository(pattern, repository) && !slices.Contains(found.logins, login) {
				found.logins = append(found.logins, login)
			}
		}
	}
	return found, nil
}

// getOptional reads an object. If that is missing or forbidden, it notes the problem and leaves the object empty.
func (c *credentials) getOptional(
	ctx context.Context, reader client.Reader, description string, key client.ObjectKey, object client.Object,
) error {
	// The client would refuse an invalid name with an error of its own. No object can have such a name.
	if validation.IsDNS1123Subdomain(key.Name) != nil {
		c.noteProblem("%s %s does not exist", description, key.Name)
		return nil
	}
	switch err := reader.Get(ctx, key, object); {
	case apierrors.IsNotFound(err):
		c.noteProblem("%s %s does not exist", description, key.Name)
	case apierrors.IsForbidden(err):
		c.noteProblem("%s %s may not be read by the manager", description, key.Name)
	case err != nil:
		return fmt.Errorf("reading %s %s: %w", description, key.Name, err)
	}
	return nil
}

func (c *credentials) noteProblem(format string, args ...any) {
	c.firstProblem = cmp.Or(c.firstProblem, fmt.Sprintf(format, args...))
}

// parsePullSecret returns the logins in a Secret, by the pattern of the repositories that they are for.
// It does not return the decoder's error, which may quote the Secret.
func parsePullSecret(secret *corev1.Secret) (loginsByPattern map[string]authn.AuthConfig, isValid bool) {
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	var err error
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	case corev1.SecretTypeDockercfg:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	default:
		return nil, false
	}
	return config.Auths, err == nil
}

// matchesRepository applies the kubelet's rules for the keys of a pull secret, such as `*.example.com/team`.
// The port must be equal, each label of the host is a glob, and the path must be a prefix.
func matchesRepository(pattern string, repository name.Repository) bool {
	if !strings.Contains(pattern, "://") {
		pattern = "https://" + pattern
	}
	patternURL, err := url.Parse(pattern)
	if err != nil {
		return false
	}
	if patternURL.Host == "docker.io" {
		patternURL.Host = name.DefaultRegistry
	}
	// A key may include the version of the registry's API, which is not part of a repository's name.
	pathPrefix := patternURL.Path
	if strings.HasPrefix(pathPrefix, "/v1/") || strings.HasPrefix(pathPrefix, "/v2/") {
		pathPrefix = pathPrefix[len("/v1"):]
	}
	registryURL := url.URL{Host: repository.RegistryStr()}
	return matchesHost(patternURL.Hostname(), registryURL.Hostname()) &&
		patternURL.Port() == registryURL.Port() &&
		strings.HasPrefix("/"+repository.RepositoryStr(), pathPrefix)
}

// matchesHost matches a host name against a pattern in which * stands for one label.
// An invalid pattern matches nothing.
func matchesHost(pattern, host string) bool {
	// The * of path.Match stops at a slash, so dots are replaced with slashes.
	isMatch, _ := path.Match(strings.ReplaceAll(pattern, ".", "/"), strings.ReplaceAll(host, ".", "/"))
	return isMatch
}
