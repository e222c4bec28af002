package remotepod

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// link is a client for pods, with the kubeconfig that it was made from.
type link struct {
	client.WithWatch
	kubeconfig []byte
}

// newLink contacts nothing: the client is told what a pod is, and so needs no discovery.
func newLink(config *rest.Config, kubeconfig []byte) (*link, error) {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"Pod", "ConfigMap", "Event"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	// The transport would add the token to a request that is sent on to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	pods, err := client.NewWithWatch(config, client.Options{Mapper: mapper, HTTPClient: &http.Client{Transport: frank{transport}, CheckRedirect: stay}})
	return &link{WithWatch: pods, kubeconfig: kubeconfig}, err
}

// connect reads the Secret, and returns a link for what it holds. With an error, the link is the last
// one that there was, or nil.
func (s *Target) connect(ctx context.Context) (*link, error) {
	kubeconfig, err := s.readSecret(ctx)
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	if err != nil || s.link != nil && bytes.Equal(s.link.kubeconfig, kubeconfig) {
		return s.link, err
	}
	config := s.all.LocalConfig
	if s.secret.Name != "" {
		if config, err = parseKubeconfig(kubeconfig); err != nil {
			return s.link, s.refuse(err.Error())
		}
	}
	made, err := newLink(config, kubeconfig)
	if err != nil {
		return s.link, s.refuse("its certificates and key cannot be used: give PEM data, and no authority along with insecure-skip-tls-verify")
	}
	s.link = made
	s.stir()
	return made, nil
}

func (s *Target) refuse(why string) error {
	return &SecretError{Refused: true, Message: fmt.Sprintf("the kubeconfig in key %s of Secret %s is refused: %s", s.secret.Key, s.secret.Name, why)}
}

func (s *Target) readSecret(ctx context.Context) ([]byte, error) {
	if s.secret.Name == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var secret corev1.Secret
	problem := "cannot be read"
	switch err := s.all.Secrets.Get(ctx, client.ObjectKey{Namespace: s.home, Name: s.secret.Name}, &secret); {
	case apierrors.IsNotFound(err):
		problem = "does not exist"
	case apierrors.IsForbidden(err):
		problem = "may not be read by the manager"
	case err == nil && len(secret.Data[s.secret.Key]) == 0:
		problem = "has no key " + s.secret.Key
	case err == nil:
		return secret.Data[s.secret.Key], nil
	}
	return nil, &SecretError{Message: fmt.Sprintf("Secret %s %s", s.secret.Name, problem)}
}
