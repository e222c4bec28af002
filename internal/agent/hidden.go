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
	// minDistinct is the length of the shortest text that is unlikely to be in a response by chance.
	minDistinct = 8
	// minPart is the length of the shortest part of a secret that is masked by itself.
	minPart = 6
	// minLongWord is the length from which a part of a URL is taken for a token, even if it could be a word.
	minLongWord = 16
)

// hidden holds the secrets of one call. A mask too many costs a message little, but it changes an output, so
// what a response may well hold by chance is masked only in messages.
type hidden struct {
	// inMessages is also for what expressions see of the request.
	inMessages, inOutputs redact.Redactor
}

func (h *hidden) add(secret string) {
	h.inMessages.Add(secret)
	if len(secret) >= minDistinct {
		h.inOutputs.Add(secret)
	}
}

// addPart adds a piece of a secret, which a server may repeat without the rest.
func (h *hidden) addPart(part string) {
	if len(part) >= minPart {
		h.add(part)
	}
}

// addHeader adds the parts of a header whose value, after a prefix, is a secret.
func (h *hidden) addHeader(prefix, secret string) {
	words := strings.Fields(prefix + secret)
	if len(words) < 2 {
		return
	}
	credential := words[len(words)-1]
	if strings.Contains(secret, credential) { // as in "Bearer TOKEN"
		h.addPart(credential)
	}
	if login, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(words[0], "Basic") {
		user, password, _ := strings.Cut(string(login), ":")
		h.addLogin(user, password)
	}
}

func (h *hidden) addLogin(user, password string) {
	h.addPart(user + ":" + password)
	h.addPart(password)
	// Some services take an API key as the user's name, with no password or a fixed one.
	if looksLikeToken(user) && len(user) >= minLongWord {
		h.add(user)
	}
}

// addURL adds the parts of an address that is a secret.
func (h *hidden) addURL(secret string) {
	address, err := url.Parse(httpcall.EscapeInvalidURLChars(secret))
	if err != nil {
		return
	}
	h.add(address.String())
	h.inMessages.Add(address.Hostname())
	if address.User != nil {
		password, _ := address.User.Password()
		h.addLogin(address.User.Username(), password)
	}
	separates := func(char rune) bool { return strings.ContainsRune("/?&=", char) }
	for _, written := range strings.FieldsFunc(address.RequestURI(), separates) {
		part, err := url.PathUnescape(written)
		if err != nil {
			part = written
		}
		if looksLikeToken(part) {
			h.add(part)
		} else if len(part) >= minPart {
			h.inMessages.Add(part)
		}
	}
}

// looksLikeToken tells a credential from a word or a number, such as "services" or a project's ID.
func looksLikeToken(part string) bool {
	mixed := strings.ContainsFunc(part, unicode.IsLetter) && strings.ContainsFunc(part, unicode.IsDigit)
	return len(part) >= minLongWord || len(part) >= minPart && mixed
}

// maskResponse returns an exchange with the secrets masked in its response, and whether there were any.
func (h *hidden) maskResponse(exchange expr.HTTPExchange) (masked expr.HTTPExchange, changed bool) {
	response := *exchange.Response
	response.Header = response.Header.Clone()
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = h.inOutputs.MaskString(value)
			changed = changed || values[i] != value
		}
	}
	masked = exchange
	masked.Response = &response
	masked.ResponseBody = h.inOutputs.MaskDocument(exchange.ResponseBody)
	return masked, changed || !bytes.Equal(masked.ResponseBody, exchange.ResponseBody)
}
