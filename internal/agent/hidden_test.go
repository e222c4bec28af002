package agent

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatIsMaskedOfAHeader(t *testing.T) {
	for _, c := range []struct{ prefix, secret, text, inMessage, inOutput string }{
		{"", "Bearer s3cret-token", "s3cret-token is no Bearer token", "*** is no Bearer token", "*** is no Bearer token"},
		{"Basic ", "YW5uOmh1bnRlcjI=", "ann:hunter2, hunter2, ann", "***, ***, ann", "***, ***, ann"},
		{"Key ", "42", `{"sent": "Key 42", "n": 142}`, `{"sent": "Key ***", "n": 1***}`, `{"sent": "***", "n": 142}`},
	} {
		g := NewWithT(t)
		var secrets hidden
		secrets.add(c.secret)
		secrets.addHeader(c.prefix, c.secret)
		g.Expect(secrets.inMessages.String(c.text)).To(Equal(c.inMessage))
		g.Expect(secrets.inOutputs.String(c.text)).To(Equal(c.inOutput))
	}
}

func TestTheWordsOfASecretURLStayInOutputs(t *testing.T) {
	g := NewWithT(t)
	var secrets hidden
	secrets.addURL("https://ann:swordfish@chat.example/channels/20300101/T0K3N5?sig=a1%2Fb2c3")
	const text = "chat.example channels 20300101 T0K3N5 a1/b2c3 swordfish YW5uOnN3b3JkZmlzaA=="
	g.Expect(secrets.inOutputs.String(text)).To(Equal("chat.example channels 20300101 *** *** *** ***"))
	g.Expect(secrets.inMessages.String(text)).To(Equal("*** *** *** *** *** *** ***"))
}
