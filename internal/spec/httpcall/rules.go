package httpcall

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// minPollInterval keeps a poll from flooding a server.
const minPollInterval = 100 * time.Millisecond

// Walk visits each string of a request, with the rule that its final text must pass. Those in `query`
// and `json` are left out.
func Walk(call *v1alpha1.HTTP, path *field.Path, visit func(path *field.Path, text *string, rule func(string) error)) {
	secret := func(source *v1alpha1.SecretSource, path *field.Path) {
		if source != nil {
			visit(path.Child("secretKeyRef", "name"), &source.SecretKeyRef.Name, CheckSecretName)
			visit(path.Child("secretKeyRef", "key"), &source.SecretKeyRef.Key, CheckSecretKey)
		}
	}
	visit(path.Child("method"), &call.Method, checkMethod)
	if secret(call.URLFrom, path.Child("urlFrom")); call.URLFrom == nil {
		visit(path.Child("url"), &call.URL, CheckURL)
	}
	for i := range call.Headers {
		header, at := &call.Headers[i], path.Child("headers").Index(i)
		visit(at.Child("name"), &header.Name, checkHeaderName)
		visit(at.Child("value"), &header.Value, CheckHeaderValue)
		visit(at.Child("prefix"), &header.Prefix, CheckHeaderValue)
		secret(header.ValueFrom, at.Child("valueFrom"))
	}
	visit(path.Child("body"), &call.Body, func(string) error { return nil })
	visit(path.Child("bodyBase64"), &call.BodyBase64, checkBase64)
	visit(path.Child("caBundle"), &call.CABundle, func(text string) error { _, err := ParseCABundle(text); return err })
	if call.PollInterval != "" {
		visit(path.Child("pollInterval"), (*string)(&call.PollInterval), checkInterval)
	}
}

// ParseCABundle reads a `caBundle`. It returns nil for none.
func ParseCABundle(bundle string) (*x509.CertPool, error) {
	if bundle == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	if decoded, _ := decodeBase64(bundle); !pool.AppendCertsFromPEM([]byte(bundle)) && !pool.AppendCertsFromPEM(decoded) {
		return nil, errors.New("it holds no certificate: give PEM, which begins with -----BEGIN CERTIFICATE-----, or its base64")
	}
	return pool, nil
}

func checkMethod(method string) error {
	if method != "" && !httpguts.ValidHeaderFieldName(method) {
		return fmt.Errorf("%.40q is not an HTTP method: use one such as GET or POST", method)
	}
	return nil
}

// CheckURL checks the address of a call.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	if cause, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("it is not a URL (%w): percent-escape what is not part of its syntax", cause.Err)
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("a URL starts with http:// or https:// and a host")
	}
	return nil
}

func checkHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%.40q is not a header's name: use letters, digits and dashes", name)
	}
	return nil
}

// CheckHeaderValue checks the value of a header. Its error does not repeat it.
func CheckHeaderValue(value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return errors.New("a header cannot hold a line break or a control character: encode the value, or send it in the body")
	}
	return nil
}

// CheckSecretName checks the name of a Secret.
func CheckSecretName(name string) error {
	if validation.IsDNS1123Subdomain(name) != nil {
		return fmt.Errorf("%.80q cannot name a Secret: use lower-case letters, digits, dashes and dots", name)
	}
	return nil
}

// CheckSecretKey checks a key of a Secret.
func CheckSecretKey(key string) error {
	if validation.IsConfigMapKey(key) != nil {
		return errors.New("name a key of the Secret: letters, digits, dashes, dots and _")
	}
	return nil
}

func checkBase64(text string) error {
	if _, err := decodeBase64(text); err != nil {
		return fmt.Errorf("it is not base64 (%w): encode it, or send it as body", err)
	}
	return nil
}

func checkInterval(text string) error {
	interval, err := expr.Vars{}.RenderDuration(v1alpha1.Duration(text), 0)
	if err == nil && interval < minPollInterval {
		return fmt.Errorf("it is too short: use %s or more", minPollInterval)
	}
	return err
}
