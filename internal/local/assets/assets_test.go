package assets_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"windlass.dev/windlass/internal/local/assets"
)

// isolateEnvironment gives the test an empty cache, and a PATH with only the folder that it returns.
func isolateEnvironment(t *testing.T) string {
	t.Helper()
	bin := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv(assets.EnvVar, "")
	t.Setenv("PATH", bin)
	return bin
}

func TestNamedFolderIsUsedIfItHasBothPrograms(t *testing.T) {
	g, dir := NewWithT(t), isolateEnvironment(t)
	t.Setenv(assets.EnvVar, dir)
	g.Expect(os.WriteFile(filepath.Join(dir, "etcd"), nil, 0o600)).To(Succeed())
	_, err := assets.Find(t.Context(), io.Discard)
	g.Expect(err).To(MatchError(And(ContainSubstring("kube-apiserver"), ContainSubstring(assets.EnvVar))))

	g.Expect(os.WriteFile(filepath.Join(dir, "kube-apiserver"), nil, 0o600)).To(Succeed())
	g.Expect(assets.Find(t.Context(), io.Discard)).To(Equal(dir))
}

// micromamba installs both programs, but the first time fails after that.
const micromamba = `#!/bin/sh
PATH=/usr/bin:/bin
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && touch "$2/bin/etcd" "$2/bin/kube-apiserver"
echo call >>"$0.calls"
[ "$(wc -l <"$0.calls")" -gt 1 ] || { echo no network; exit 1; }
`

func TestCondaForgeFillsTheCacheOnceAndAFailureIsNotKept(t *testing.T) {
	g, program := NewWithT(t), filepath.Join(isolateEnvironment(t), "micromamba")
	g.Expect(os.WriteFile(program, []byte(micromamba), 0o700)).To(Succeed())
	var notices strings.Builder
	_, err := assets.Find(t.Context(), &notices)
	g.Expect(err).To(MatchError(ContainSubstring("no network")))
	g.Expect(notices.String()).To(HavePrefix("Downloading etcd and kube-apiserver"))

	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			_, err := assets.Find(t.Context(), io.Discard)
			return err
		})
	}
	g.Expect(group.Wait()).To(Succeed())
	g.Expect(os.ReadFile(program + ".calls")).To(BeEquivalentTo("call\ncall\n"))

	notices.Reset()
	g.Expect(assets.Find(t.Context(), &notices)).To(BeADirectory())
	g.Expect(notices.String()).To(BeEmpty())
}

func TestWithoutMicromambaEnvtestDownloads(t *testing.T) {
	g := NewWithT(t)
	isolateEnvironment(t)
	const script = "#!/bin/sh\necho version\n"
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		g.Expect(files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(script))})).To(Succeed())
		g.Expect(io.WriteString(files, script)).To(Equal(len(script)))
	}
	g.Expect(files.Close()).To(Succeed())
	g.Expect(zipped.Close()).To(Succeed())

	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	defer server.Close()
	defer func(url string) { envtest.DefaultBinaryAssetsIndexURL = url }(envtest.DefaultBinaryAssetsIndexURL)
	envtest.DefaultBinaryAssetsIndexURL = server.URL + "/index"
	routes.HandleFunc("/index", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `releases: {v1.34.1: {envtest-v1.34.1-%s-%s.tar.gz: {hash: "%x", selfLink: "%s/archive"}}}`,
			runtime.GOOS, runtime.GOARCH, sha512.Sum512(archive.Bytes()), server.URL)
	})
	_, err := assets.Find(t.Context(), io.Discard)
	g.Expect(err).To(MatchError(ContainSubstring("404")))

	routes.HandleFunc("/archive", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) })
	dir, err := assets.Find(t.Context(), io.Discard)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadFile(filepath.Join(dir, "kube-apiserver"))).To(BeEquivalentTo(script))
}
