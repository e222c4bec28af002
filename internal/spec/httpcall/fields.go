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
	"windlass.dev/windlass/internal/spec/interpolate"
)

// minPollInterval keeps a poll from flooding a server.
const minPollInterval = 100 * time.Millisecond

// Fields lists the strings of a call that may hold expressions. It leaves out `query` and `json`, which hold values
// of any type, and the conditions, which the agent evaluates.
func Fields(call *v1alpha1.HTTP, path *field.Path) []interpolate.Field {
	fields := []interpolate.Field{{Path: path.Child("method"), Text: &call.Method, Check: checkMethod}}
	if call.URLFrom != nil {
		fields = append(fields, secretFields(call.URLFrom, path.Child("urlFrom"))...)
	} else {
		fields = append(fields, URLField(&call.URL, path.Child("url")))
	}
	fields = append(fields, HeaderFields(call.Headers, path.Child("headers"))...)
	fields = append(fields,
		interpolate.Field{Path: path.Child("body"), Text: &call.Body},
		interpolate.Field{Path: path.Child("bodyBase64"), Text: &call.BodyBase64, Check: checkBase64},
		interpolate.Field{Path: path.Child("caBundle"), Text: &call.CABundle, Check: checkCABundle})
	if call.PollInterval != "" {
		interval := (*string)(&call.PollInterval)
		fields = append(fields,
			interpolate.Field{Path: path.Child("pollInterval"), Text: interval, Check: checkInterval})
	}
	return fields
}

// URLField returns the field for an HTTP URL, in which each value is kept inside its own part of the URL.
func URLField(address *string, path *field.Path) interpolate.Field {
	return interpolate.Field{Path: path, Text: address, Check: CheckURL, Guard: expr.GuardURL}
}

// HeaderFields lists the strings of the headers, which are at path.
func HeaderFields(headers []v1alpha1.Header, path *field.Path) []interpolate.Field {
	var fields []interpolate.Field
	for i := range headers {
		header, headerPath := &headers[i], path.Index(i)
		fields = append(fields,
			interpolate.Field{Path: headerPath.Child("name"), Text: &header.Name, Check: checkHeaderName},
			interpolate.Field{Path: headerPath.Child("value"), Text: &header.Value, Check: CheckHeaderValue},
			interpolate.Field{Path: headerPath.Child("prefix"), Text: &header.Prefix, Check: CheckHeaderValue})
		if header.ValueFrom != nil {
			fields = append(fields, secretFields(header.ValueFrom, headerPath.Child("valueFrom"))...)
		}
	}
	return fields
}

func secretFields(source *v1alpha1.SecretSource, path *field.Path) []interpolate.Field {
	return []interpolate.Field{
		{Path: path.Child("secretKeyRef", "name"), Text: &source.SecretKeyRef.Name, Check: CheckSecretName},
		{Path: path.Child("secretKeyRef", "key"), Text: &source.SecretKeyRef.Key, Check: CheckSecretKey},
	}
}

// ParseCABundle parses a `caBundle`, which is PEM or the base64 of PEM. It returns nil for an empty one.
func ParseCABundle(bundle string) (*x509.CertPool, error) {
	if bundle == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	foundCertificates := pool.AppendCertsFromPEM([]byte(bundle))
	if !foundCertificates {
		decoded, _ := decodeBase64(bundle) // Invalid base64 has no certificates either.
		foundCertificates = pool.AppendCertsFromPEM(decoded)
	}
	if !foundCertificates {
		return nil, errors.New(
			"it holds no certificate: give PEM, which begins with -----BEGIN CERTIFICATE-----, or its base64")
	}
	return pool, nil
}

func checkCABundle(bundle string) error {
	_, err := ParseCABundle(bundle)
	return err
}

func checkMethod(method string) error {
	if method != "" && !httpguts.ValidHeaderFieldName(method) { // A method has the same syntax as a header's name.
		return fmt.Errorf("%.40q is not an HTTP method: use one such as GET or POST", method)
	}
	return nil
}

// CheckURL returns an error unless text is an http or https URL with a host. The error does not repeat the URL, which
// may come from a Secret.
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

// CheckHeaderValue returns an error if value cannot be sent in a header. The error does not repeat the value, which
// may come from a Secret.
func CheckHeaderValue(value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return errors.New("a header cannot hold a line break or a control character: remove it, or encode the value")
	}
	return nil
}

// CheckSecretName returns an error if name cannot be the name of a Secret.
func CheckSecretName(name string) error {
	if validation.IsDNS1123Subdomain(name) != nil {
		return fmt.Errorf("%.80q cannot name a Secret: use lower-case letters, digits, dashes and dots", name)
	}
	return nil
}

// CheckSecretKey returns an error if key cannot be a key of a Secret.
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
