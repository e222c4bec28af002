// Package service is a small delegate: it counts the words of a stage's `config`, and reports that to
// the stage's callback.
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

type order struct {
	Stage struct {
		Spec struct {
			Delegation struct{ Type, Config string }
		}
	}
	Callback struct{ URL, Token, CABundle string }
}

// Accept takes a stage. Work of the type "quick" is reported before the answer, and any other after it.
func Accept(w http.ResponseWriter, r *http.Request) {
	var taken order
	if err := json.NewDecoder(r.Body).Decode(&taken); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	work := func() {
		if err := taken.report(context.WithoutCancel(r.Context()), len(strings.Fields(taken.Stage.Spec.Delegation.Config))); err != nil {
			log.Print(err) // a real service would try again after a 429, a 5xx or no answer
		}
	}
	if taken.Stage.Spec.Delegation.Type == "quick" {
		work()
	} else {
		go work()
	}
	w.WriteHeader(http.StatusAccepted)
}

func (o order) report(ctx context.Context, words int) error {
	body := fmt.Appendf(nil, `{"phase": "Succeeded", "outputs": {"words": %d}}`, words)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.Callback.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+o.Callback.Token)
	trust := &tls.Config{}
	if o.Callback.CABundle != "" {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM([]byte(o.Callback.CABundle))
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("the callback answered %s", response.Status)
	}
	return nil
}
