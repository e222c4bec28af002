package layout_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/layout"
)

const uid = "0b5e7c1a-3f2d-4e6b-9a8c-7d1e2f3a4b5c"

func TestKeysThatAreMadeAreReadBack(t *testing.T) {
	g := NewWithT(t)
	owner, err := layout.ParseOwner("team", "runs/a.b/"+uid)
	g.Expect(err).NotTo(HaveOccurred())
	entry, err := layout.EntryKey("team", "abc")
	g.Expect(err).NotTo(HaveOccurred())
	for key, want := range map[string]layout.Key{
		owner.NewKey(uid, false):            {Class: layout.Blob, Namespace: "team", Owner: owner},
		owner.NewKey(layout.Manager, false): {Class: layout.Blob, Namespace: "team", Owner: owner},
		owner.NewKey(uid, true):             {Class: layout.Retained, Namespace: "team"},
		owner.LogKey("pod", "main"):         {Class: layout.Log, Namespace: "team", Owner: owner},
		owner.HoldKey("abc"):                {Class: layout.Hold, Namespace: "team", Owner: owner},
		entry:                               {Class: layout.Entry, Namespace: "team"},
	} {
		g.Expect(layout.Parse(key)).To(Equal(want))
		g.Expect(layout.Reaches(key, want.Class)).To(BeTrue())
		for _, other := range []string{key + "/", key + "\n", key + ".1f.tmp", "/" + key, "prefix/" + key, "../" + key, strings.Replace(key, "team", "..", 1)} {
			g.Expect(layout.Parse(other)).To(BeZero(), other)
			g.Expect(layout.Reaches(other, want.Class)).To(BeFalse(), other)
		}
	}
}

func TestEachPartOfAnOwnerIsChecked(t *testing.T) {
	for _, owner := range []string{
		"", "runs/a", "runs/a/" + uid + "/", "retained/a/" + uid, "runs/../" + uid, "runs//" + uid, "runs/a/..", "runs/" + strings.Repeat("a", 254) + "/" + uid,
	} {
		NewWithT(t).Expect(layout.ParseOwner("team", owner)).Error().To(HaveOccurred(), owner)
	}
	NewWithT(t).Expect(layout.ParseOwner("a/b", "runs/a/"+uid)).Error().To(HaveOccurred())
}
