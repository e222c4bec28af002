package repository_test

import (
	"errors"
	"os"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/gateway/problem"
	"windlass.dev/windlass/internal/gateway/repository"
	"windlass.dev/windlass/internal/gateway/store"
)

// Opening this bucket sends nothing.
const bucket = `s3: {bucket: b, endpoint: "http://127.0.0.1:1", secretRef: {name: keys}}`

func list(text string) map[string]string { return map[string]string{repository.ConfigKey: text} }

func newSet(t *testing.T, data map[string]string) *repository.Set {
	t.Helper()
	volume, err := store.OpenVolume(t.TempDir())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	set := repository.NewSet(volume, func(name string) (*corev1.Secret, error) {
		if name != "keys" {
			return nil, errors.New("not found")
		}
		return &corev1.Secret{Data: map[string][]byte{"accessKeyId": []byte("id"), "secretAccessKey": []byte("key")}}, nil
	}, logr.Discard())
	set.Configure(data)
	return set
}

func misconfigured(words string) OmegaMatcher {
	return And(MatchError(ContainSubstring(words)), WithTransform(problem.Status, Equal(problem.Misconfigured)))
}

func TestMistakeIsNamedAndCostsNoOtherRepository(t *testing.T) {
	const all = `namespaces: ["*"], `
	for want, item := range map[string]string{
		"namespaces: list those":                   bucket,
		`namespaces: "[a" is not a pattern`:        `namespaces: ["[a"], ` + bucket,
		"cannot unmarshal string":                  `namespaces: "*", ` + bucket,
		"exactly one of s3, gcs and azure":         all + `gcs: {bucket: b}, ` + bucket,
		`unknown field "s3.Bucket"`:                all + `s3: {Bucket: b}`,
		"bucket: it is empty":                      all + `s3: {secretRef: {name: keys}}`,
		`has no Secret "other"`:                    all + `s3: {bucket: b, secretRef: {name: other}}`,
		`needs the key "serviceAccountKey"`:        all + `gcs: {bucket: b, secretRef: {name: keys}}`,
		"name: two repositories have it":           all + bucket + `}, {name: bad, ` + all + bucket,
		"endpoint: it must be an http or https ad": all + `s3: {bucket: b, endpoint: "ftp://127.0.0.1"}`,
	} {
		g, set := NewWithT(t), newSet(t, list(`[7, {name: bad, `+item+`}, {name: good, `+all+bucket+`}]`))
		g.Expect(set.Open(t.Context(), "bad", "team")).Error().To(misconfigured(want))
		g.Expect(set.Open(t.Context(), "default", "team")).To(BeIdenticalTo(set.Volume))
		stores, err := set.Buckets(t.Context())
		g.Expect(stores).To(And(HaveLen(1), HaveKey("good")))
		g.Expect(err).To(MatchError(ContainSubstring("repository number 1")))
	}
}

func TestBucketNamedDefaultTakesTheVolumesPlaceForAll(t *testing.T) {
	g, set := NewWithT(t), newSet(t, list(`[{name: default, namespaces: [team-*, ops], `+bucket+`}]`))
	g.Expect(set.Open(t.Context(), "default", "team-a")).To(BeAssignableToTypeOf(&store.Bucket{}))
	g.Expect(set.Open(t.Context(), "default", "ops-2")).Error().To(MatchError(ContainSubstring("namespace ops-2 may use none")))

	set.Configure(list(`[{name: default, ` + bucket + `}]`))
	g.Expect(set.Open(t.Context(), "default", "team-a")).Error().To(misconfigured("namespaces"))
	set.Configure(nil)
	g.Expect(set.Open(t.Context(), "default", "team-a")).To(BeIdenticalTo(set.Volume))
}

func TestUnreadableListChangesNothing(t *testing.T) {
	g, set := NewWithT(t), newSet(t, list(`[{name: good, namespaces: ["*"], `+bucket+`}]`))
	before, err := set.Open(t.Context(), "good", "team")
	g.Expect(err).NotTo(HaveOccurred())
	for want, data := range map[string]map[string]string{
		"yaml: line 1": list(`[{name: default`), "must be a list": list(`name: default`), "needs the key repositories.yaml": {"config": "[]"},
	} {
		set.Configure(data)
		g.Expect(set.Open(t.Context(), "good", "team")).To(BeIdenticalTo(before))
		g.Expect(set.Open(t.Context(), "default", "team")).To(BeIdenticalTo(set.Volume))
		g.Expect(set.Open(t.Context(), "new", "team")).Error().To(misconfigured(want))
	}
}

func TestUnreadableListAtTheStartSendsNothingToTheVolumeThatWasMeantForABucket(t *testing.T) {
	g := NewWithT(t)
	g.Expect(newSet(t, list(`[{name: default`)).Open(t.Context(), "default", "team")).Error().To(misconfigured("yaml"))
	set := newSet(t, list(`[{name: other`))
	g.Expect(set.Open(t.Context(), "default", "team")).To(BeIdenticalTo(set.Volume))
}

func TestCredentialsLeaveNoFile(t *testing.T) {
	g, temp, set := NewWithT(t), t.TempDir(), newSet(t, list(`[{name: good, namespaces: ["*"], `+bucket+`}]`))
	t.Setenv("TMPDIR", temp)
	g.Expect(set.Open(t.Context(), "good", "team")).NotTo(BeNil())
	g.Expect(os.ReadDir(temp)).To(BeEmpty())
}
