package external

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestACredentialThatAStoreRepeatsIsMasked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<Error><Code>InvalidToken</Code><Message>bad token %s</Message></Error>",
			url.QueryEscape(r.Header.Get("X-Amz-Security-Token")))
	}))
	defer server.Close()
	bucket := &v1alpha1.Location{S3: &v1alpha1.BucketLocation{Endpoint: server.URL, Bucket: "bucket", Key: "key"}}
	secretDir := tree{"accessKeyId": "identity", "secretAccessKey": "private", "sessionToken": "s3cret/token"}.write(t)
	masked := MatchError(And(ContainSubstring("bad token ***"), Not(ContainSubstring("s3cret"))))

	g := NewWithT(t)
	g.Expect(Fetch(t.Context(), bucket, secretDir, filepath.Join(t.TempDir(), "file"))).To(masked)
	g.Expect(Send(t.Context(), bucket, secretDir, tree{".": "content"}.write(t), t.TempDir())).To(masked)
}
