package keys_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/keys"
)

const uid = "0b5e7c1a-3f2d-4e6b-9a8c-7d1e2f3a4b5c"

func TestKeysThatAreMadeAreReadBack(t *testing.T) {
	g := NewWithT(t)
	owner, err := keys.ParseOwner("team", "runs/a.b/"+uid)
	g.Expect(err).NotTo(HaveOccurred())
	entry, err := keys.CacheEntryKey("team", "abc")
	g.Expect(err).NotTo(HaveOccurred())
	for key, want := range map[string]keys.Key{
		owner.NewKey(uid, false):                {Class: keys.Blob, Namespace: "team", Owner: owner},
		owner.NewKey(keys.ManagerWriter, false): {Class: keys.Blob, Namespace: "team", Owner: owner},
		owner.NewKey(uid, true):                 {Class: keys.Retained, Namespace: "team"},
		owner.LogKey("pod", "main"):             {Class: keys.Log, Namespace: "team", Owner: owner},
		owner.HoldKey("abc"):                    {Class: keys.Hold, Namespace: "team", Owner: owner},
		entry:                                   {Class: keys.CacheEntry, Namespace: "team"},
	} {
		g.Expect(keys.Parse(key)).To(Equal(want))
		g.Expect(keys.IsKeyOrFolder(key, want.Class)).To(BeTrue())
		malformedKeys := []string{
			key + "/", key + "\n", key + ".1f.tmp", "/" + key, "prefix/" + key, "../" + key,
			strings.Replace(key, "team", "..", 1),
		}
		for _, other := range malformedKeys {
			g.Expect(keys.Parse(other)).To(BeZero(), other)
			g.Expect(keys.IsKeyOrFolder(other, want.Class)).To(BeFalse(), other)
		}
	}
}

func TestEachPartOfAnOwnerIsChecked(t *testing.T) {
	for _, owner := range []string{
		"", "runs/a", "runs/a/" + uid + "/", "retained/a/" + uid, "runs/../" + uid, "runs//" + uid, "runs/a/..",
		"runs/" + strings.Repeat("a", 254) + "/" + uid,
	} {
		NewWithT(t).Expect(keys.ParseOwner("team", owner)).Error().To(HaveOccurred(), owner)
	}
	NewWithT(t).Expect(keys.ParseOwner("a/b", "runs/a/"+uid)).Error().To(HaveOccurred())
}
