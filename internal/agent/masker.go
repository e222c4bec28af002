package agent

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"strings"
	"unicode"

	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/storage/redact"
)

const (
	// minDistinctLength is the length from which a text is unlikely to appear in a response by chance.
	minDistinctLength = 8
	// minPartLength is the length from which a part of a secret is masked on its own.
	minPartLength = 6
	// minTokenLength is the length from which a part of a URL counts as a token, even if it has only letters.
	minTokenLength = 16
)

// secretMasker knows the secrets that one call has used. Masking too much does little harm to a message, but it
// corrupts an output. So a text that a response could contain by chance is masked only in messages.
type secretMasker struct {
	// inMessages also masks the request, as expressions see it.
	inMessages redact.Redactor
	inOutputs  redact.Redactor
}

func (m *secretMasker) add(secret string) {
	m.inMessages.Add(secret)
	if len(secret) >= minDistinctLength {
		m.inOutputs.Add(secret)
	}
}

// addPart adds a part of a secret, which a server may repeat without the rest.
func (m *secretMasker) addPart(part string) {
	if len(part) >= minPartLength {
		m.add(part)
	}
}

// addHeader adds the parts of a header whose value is prefix followed by secret, such as a token or a password.
func (m *secretMasker) addHeader(prefix, secret string) {
	words := strings.Fields(prefix + secret)
	if len(words) < 2 {
		return
	}
	credential := words[len(words)-1]
	if strings.Contains(secret, credential) { // as in "Bearer TOKEN"
		m.addPart(credential)
	}
	login, err := base64.StdEncoding.DecodeString(credential)
	if err == nil && strings.EqualFold(words[0], "Basic") {
		user, password, _ := strings.Cut(string(login), ":")
		m.addLogin(user, password)
	}
}

func (m *secretMasker) addLogin(user, password string) {
	m.addPart(user + ":" + password)
	m.addPart(password)
	// Some services take an API key as the username, with an empty or a fixed password.
	if looksLikeToken(user) && len(user) >= minTokenLength {
		m.add(user)
	}
}

// addURL adds the parts of a URL that comes from a Secret.
func (m *secretMasker) addURL(secret string) {
	address, err := url.Parse(httpcall.EscapeInvalidURLChars(secret))
	if err != nil {
		return
	}
	m.add(address.String())
	m.inMessages.Add(address.Hostname())
	if address.User != nil {
		password, _ := address.User.Password()
		m.addLogin(address.User.Username(), password)
	}
	isSeparator := func(char rune) bool { return strings.ContainsRune("/?&=", char) }
	for _, escaped := range strings.FieldsFunc(address.RequestURI(), isSeparator) {
		part, err := url.PathUnescape(escaped)
		if err != nil {
			part = escaped
		}
		if looksLikeToken(part) {
			m.add(part)
		} else if len(part) >= minPartLength {
			m.inMessages.Add(part)
		}
	}
}

// looksLikeToken reports whether part is more likely a credential than a word like "services" or a numeric ID.
func looksLikeToken(part string) bool {
	hasLettersAndDigits := strings.ContainsFunc(part, unicode.IsLetter) && strings.ContainsFunc(part, unicode.IsDigit)
	return len(part) >= minTokenLength || (len(part) >= minPartLength && hasLettersAndDigits)
}

// maskResponse returns a copy of exchange with the secrets in its response masked, and whether there were any.
func (m *secretMasker) maskResponse(exchange expr.HTTPExchange) (masked expr.HTTPExchange, changed bool) {
	response := *exchange.Response
	response.Header = response.Header.Clone()
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = m.inOutputs.MaskString(value)
			changed = changed || values[i] != value
		}
	}
	masked = exchange
	masked.Response = &response
	masked.ResponseBody = m.inOutputs.MaskDocument(exchange.ResponseBody)
	return masked, changed || !bytes.Equal(masked.ResponseBody, exchange.ResponseBody)
}
