// Package service is a small example of a service that takes `delegate` stages. It counts the words in a stage's
// `config`, and reports the count to the stage's callback. The program in ./serve runs it, and so do the tests.
package service

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"strings"
)

// delegateRequest holds the parts of Windlass's request that this service reads.
type delegateRequest struct {
	Stage struct {
		Spec struct {
			Delegation struct{ Type, Config string }
		}
	}
	Callback callback
}

// callback says where to send the report, and how to authenticate both sides.
type callback struct{ URL, Token, CABundle string }

// Accept handles the POST that a `delegate` stage sends. Normally it answers first and reports afterwards, as a
// service with slow work would. For the type "quick" it reports before it answers, which Windlass also allows.
func Accept(w http.ResponseWriter, r *http.Request) {
	var request delegateRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	delegation := request.Stage.Spec.Delegation
	// The work may outlast the request, so it must not be cancelled with it.
	ctx := context.WithoutCancel(r.Context())
	countAndReport := func() {
		wordCount := len(strings.Fields(delegation.Config))
		if err := request.Callback.report(ctx, wordCount); err != nil {
			// A real service would try again after a 429, a 5xx or no answer.
			log.Print(err)
		}
	}
	if delegation.Type == "quick" {
		countAndReport()
	} else {
		go countAndReport()
	}
	w.WriteHeader(http.StatusAccepted)
}

// report tells Windlass that the stage has succeeded, with the output `words`.
func (c callback) report(ctx context.Context, wordCount int) error {
	body := fmt.Appendf(nil, `{"phase": "Succeeded", "outputs": {"words": %d}}`, wordCount)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("building the report: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := c.newClient().Do(request)
	if err != nil {
		return fmt.Errorf("sending the report: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("the callback answered %s", response.Status)
	}
	return nil
}

// newClient returns a client that trusts the gateway's own certificate authority if the request named one, and
// otherwise the system's authorities.
func (c callback) newClient() *http.Client {
	tlsConfig := &tls.Config{}
	if c.CABundle != "" {
		tlsConfig.RootCAs = x509.NewCertPool()
		tlsConfig.RootCAs.AppendCertsFromPEM([]byte(c.CABundle))
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}}
}
