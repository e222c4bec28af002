package stores

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
)

const (
	fakeGCSVersion = "v1.56.1"

	// GCSToken is the access token that the service account of GCS's bucket is given.
	GCSToken = "token-of-the-tester"
)

// GCS starts fake-gcs-server, which checks no credentials.
func GCS(t TB) Bucket {
	t.Helper()
	bin := install(t, "fake-gcs-server-"+fakeGCSVersion, func(dir string) []string {
		return []string{"env", "GOBIN=" + dir, "go", "install", "github.com/fsouza/fake-gcs-server@" + fakeGCSVersion}
	})
	endpoint := server{
		ports: 1,
		command: func(_ string, ports []string) []string {
			return []string{filepath.Join(bin, "fake-gcs-server"), "-scheme", "http", "-host", loopback, "-port", ports[0],
				"-external-url", "http://" + loopback + ":" + ports[0], "-backend", "memory", "-log-level", "error"}
		},
		prepare: prepareGCS,
	}.start(t)
	return Bucket{Endpoint: endpoint, Name: bucketName, Secret: map[string]string{"serviceAccountKey": serviceAccount(t)}}
}

func prepareGCS(ctx context.Context, endpoint string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint+"/storage/v1/b", strings.NewReader(`{"name": "`+bucketName+`"}`))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("making the bucket: %s", resp.Status)
	}
	return nil
}

// serviceAccount returns a key file whose tokens come from a server on loopback, and not from Google.
func serviceAccount(t TB) string {
	t.Helper()
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"access_token": "`+GCSToken+`", "token_type": "Bearer", "expires_in": 3600}`)
	}))
	t.Cleanup(tokens.Close)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	file, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "tester@example.com", "token_uri": tokens.URL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	must(t, err)
	return string(file)
}
