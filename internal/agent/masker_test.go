package agent

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatIsMaskedOfAHeader(t *testing.T) {
	for _, c := range []struct{ prefix, secret, text, inMessage, inOutput string }{
		{
			"",
			"Bearer s3cret-token",
			"s3cret-token is no Bearer token",
			"*** is no Bearer token",
			"*** is no Bearer token",
		},
		{"Basic ", "YW5uOnN3b3JkZmlzaA==", "ann:swordfish, swordfish, ann", "***, ***, ann", "***, ***, ann"},
		{"Key ", "42", `{"n": 142}`, `{"n": 1***}`, `{"n": 142}`},
	} {
		g := NewWithT(t)
		var secrets secretMasker
		secrets.add(c.secret)
		secrets.addHeader(c.prefix, c.secret)
		g.Expect(secrets.inMessages.MaskString(c.text)).To(Equal(c.inMessage))
		g.Expect(secrets.inOutputs.MaskString(c.text)).To(Equal(c.inOutput))
	}
}

func TestTheWordsOfASecretURLStayInOutputs(t *testing.T) {
	g := NewWithT(t)
	var secrets secretMasker
	secrets.addURL("https://ann:swordfish@chat.example/channels/20300101/T0K3N567?sig=a1%2Fb2c3d4")
	const text = "chat.example channels 20300101 T0K3N567 a1/b2c3d4 swordfish YW5uOnN3b3JkZmlzaA=="
	g.Expect(secrets.inOutputs.MaskString(text)).To(Equal("chat.example channels 20300101 *** *** *** ***"))
	g.Expect(secrets.inMessages.MaskString(text)).To(Equal("*** *** *** *** *** *** ***"))
}
