package agent

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestNoCutLeavesPartOfASecretShowing(t *testing.T) {
	g, hidden := NewWithT(t), redactor{}
	secret := "Z" + strings.Repeat("Q", 30)
	hidden.add(secret)
	text := []byte("bad token " + secret + ", in header " + secret + ".")
	for length := range len(text) + 40 {
		g.Expect("bad token ***, in header ***.").To(HavePrefix(hidden.start(text, length)), "cut at %d", length)
	}
	g.Expect(hidden.start(text, 12)).To(Equal("bad token ***"))
}

func TestATokenIsHiddenWithoutItsScheme(t *testing.T) {
	var hidden redactor
	hidden.add("Bearer s3cret-token")
	NewWithT(t).Expect(hidden.hide("s3cret-token is no Bearer token")).To(Equal("*** is no Bearer token"))
}
