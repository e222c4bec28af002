//go:build e2e

package components

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "windlass.dev/windlass/test/scenario"
)

const webhookSecret, gatewaySecret = "windlass-webhook-certificate", "windlass-gateway-certificate"

var hosts = map[string]string{webhookSecret: "windlass-webhook-service.windlass-system.svc", gatewaySecret: "windlass-gateway.windlass-system.svc"}

func secret(name string) *corev1.Secret {
	GinkgoHelper()
	var found corev1.Secret
	Expect(admin.Get(context.Background(), client.ObjectKey{Namespace: "windlass-system", Name: name}, &found)).To(Succeed())
	return &found
}

// reissue puts a certificate in a Secret that lasts for a day, signed by the authority there, and returns it.
func reissue(name string) *x509.Certificate {
	GinkgoHelper()
	stored := secret(name)
	authority, err := tls.X509KeyPair(stored.Data["ca.crt"], stored.Data["ca.key"])
	Expect(err).NotTo(HaveOccurred())
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{hosts[name]}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}, authority.Leaf, key.Public(), authority.PrivateKey.(crypto.Signer))
	Expect(err).NotTo(HaveOccurred())
	stored.Data[corev1.TLSCertKey] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	stored.Data[corev1.TLSPrivateKeyKey], err = keyutil.MarshalPrivateKeyToPEM(key)
	Expect(err).NotTo(HaveOccurred())
	Expect(admin.Update(context.Background(), stored)).To(Succeed())
	issued, err := x509.ParseCertificate(der)
	Expect(err).NotTo(HaveOccurred())
	return issued
}

// served returns what looks at the certificate that a Secret's Service presents. Each look must verify it, and admission must work.
func served(name string) func() *x509.Certificate {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret(name).Data["ca.crt"])
	service, _, _ := strings.Cut(hosts[name], ".")
	address := System("get", "service", service, "--output", "jsonpath={.spec.clusterIP}:443")
	return func() *x509.Certificate {
		GinkgoHelper()
		Expect(admission()).To(Succeed())
		connection, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: hosts[name]}}).DialContext(context.Background(), "tcp", address)
		Expect(err).NotTo(HaveOccurred())
		defer connection.Close()
		return connection.(*tls.Conn).ConnectionState().PeerCertificates[0]
	}
}

var _ = Describe("The certificates", func() {
	BeforeEach(func() {
		enter("")
		install("default")
	})

	It("are renewed before they expire, and are served and trusted throughout", func() {
		for name := range hosts {
			look := served(name)
			first, expiring := look(), reissue(name)
			Eventually(look).Should(And(Not(Satisfy(first.Equal)), HaveField("NotAfter", BeTemporally(">", expiring.NotAfter.AddDate(0, 6, 0)))))
		}
	})

	It("may get a new authority, which a step that is under way comes to trust", func() {
		run := space.Start(relay("until test -e /tmp/go; do sleep 0.1; done"))
		writer, old := run.RunningPod("write"), secret(gatewaySecret).Data["ca.crt"]
		System("patch", "secret", gatewaySecret, "--type", "merge", "--patch", `{"data": null}`)
		Eventually(func() []byte { return secret(gatewaySecret).Data["ca.crt"] }).ShouldNot(Or(BeEmpty(), Equal(old)))
		Kubectl(space.Name, "exec", writer.Name, "--container", "main", "--", "touch", "/tmp/go")
		Expect(run.End()).To(HaveOutputs("text: passed"))
	})

	// The test stands in for cert-manager, whose own kinds are left out.
	It("are left to cert-manager by its component", func() {
		var ours []string
		for object := range strings.SplitSeq(System("kustomize", "../../config/testdata/cert-manager"), "\n---\n") {
			if !strings.HasPrefix(object, "apiVersion: cert-manager.io/") {
				ours = append(ours, object)
			}
		}
		file := filepath.Join(GinkgoT().TempDir(), "install.yaml")
		Expect(os.WriteFile(file, []byte(strings.Join(ours, "\n---\n")), 0o600)).To(Succeed())
		System("apply", "--filename", file)
		settle()

		for name := range hosts {
			Expect(allowed("windlass-manager", "windlass-system", "update", "secret/"+name)).To(BeFalse())
			Eventually(served(name)).Should(Satisfy(reissue(name).Equal))
		}
		Expect(space.Start(relay("true")).End()).To(HaveOutputs("text: passed"))
	})
})
