package pod

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/grant"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/expr/memorystore"
)

var remoteRun = keys.Owner{Namespace: "ns", Kind: "runs", Name: "r", UID: "11111111-1111-1111-1111-111111111111"}

// newRemoteLaunch is newLaunch for a pod in the namespace "away". It has params as well as params.v.
func newRemoteLaunch(t *testing.T, spec string, params v1alpha1.Values) (attempt.Launch, *memorystore.Store) {
	t.Helper()
	launch, store := newLaunch(t, spec+"\norigin: {execution: {namespace: away}}"), &memorystore.Store{}
	for name, value := range params {
		launch.Spec.Scope.Params[name] = v1alpha1.TypedValue{Value: value}
	}
	launch.Scope = &launch.Spec.Scope
	launch.Storage.Owner = remoteRun.String()
	launch.Vars = varsOf(t, launch).WithStore(store)
	return launch, store
}

func artifactAt(key string) v1alpha1.Value {
	return v1alpha1.Artifact{Blob: &v1alpha1.Blob{Key: key}}.Value()
}

func largeValueAt(key string) v1alpha1.Value {
	return v1alpha1.ValueRef{Blob: v1alpha1.Blob{Key: key}, Type: v1alpha1.TypeString}.Value()
}

func TestAGrantHasOnlyTheBlobsThatItsPodFetches(t *testing.T) {
	const (
		container = "container: {image: i, script: s}\n"
		resource  = "resource: {action: get, target: {apiVersion: v1, kind: Pod, name: p}}\n"
	)
	params := v1alpha1.Values{"file": artifactAt("file"), "large": largeValueAt("large"), "unread": artifactAt("no")}
	for _, c := range []struct {
		spec, wantUse string
		want          []grant.BlobID
	}{
		{container + "inputs: [{name: a, value: text}]", "", nil},
		{container + "outputs: [{name: o, type: artifact}]", "output o", nil},
		{
			container + "inputs: [{name: a, value: '${{ params.file }}'}, {name: b, value: '${{ params.large }}'}]",
			"input a",
			[]grant.BlobID{{Key: "file"}, {Key: "large"}},
		},
		{container + "inputs: [{name: a, value: " + strings.Repeat("x", 40<<10) + "}]", "input a", []grant.BlobID{{Key: "0"}}},
		{resource + "outputs: [{name: o, value: '${{ params.large }}'}]", "a large value", []grant.BlobID{{Key: "large"}}},
	} {
		g := NewWithT(t)
		launch, _ := newRemoteLaunch(t, c.spec, params)
		pod, err := Build(launch, Image{})
		g.Expect(err).NotTo(HaveOccurred())
		granted := NewGrant(launch)
		g.Expect(GrantInputs(granted, pod, launch.Vars)).To(Succeed())
		g.Expect(granted.Inputs).To(Equal(c.want))
		g.Expect(FindGatewayUse(pod)).To(HavePrefix(c.wantUse))
		usesGateway := FindGatewayUse(pod) != ""
		g.Expect(usesGateway).To(Equal(c.wantUse != ""))
	}
}

func TestAGrantStaysSmallWhateverItsInputs(t *testing.T) {
	g := NewWithT(t)
	var artifacts []v1alpha1.Value
	for i := range 2000 {
		artifacts = append(artifacts, artifactAt(fmt.Sprint("key-", i)))
	}
	encoded, err := json.Marshal(artifacts)
	g.Expect(err).NotTo(HaveOccurred())
	launch, store := newRemoteLaunch(t, "container: {image: i, script: s}\ninputs: [{name: a, value: '${{ params.all }}'}]",
		v1alpha1.Values{"all": {Raw: encoded}})
	pod, err := Build(launch, Image{})
	g.Expect(err).NotTo(HaveOccurred())
	granted := NewGrant(launch)
	g.Expect(GrantInputs(granted, pod, launch.Vars)).To(Succeed())

	g.Expect(len(grant.NewKey().Sign(granted))).To(BeNumerically("<", 1<<10))
	g.Expect(granted.InputList).To(HaveField("Key", "1"))
	var listed []grant.BlobID
	g.Expect(json.Unmarshal(store.Saved[1], &listed)).To(Succeed())
	g.Expect(listed).To(And(HaveLen(2001), ContainElements(grant.BlobID{Key: "0"}, grant.BlobID{Key: "key-1999"})))
}

func TestARemotePodCannotPassOffAnotherBlobAsItsOutput(t *testing.T) {
	g := NewWithT(t)
	launch, _ := newRemoteLaunch(t, "container: {image: i, script: s}\noutputs: [{name: o, type: artifact}]", nil)
	own := protocol.Blob{Repository: "default", Key: remoteRun.NewKey(NewGrant(launch).Writer(), false)}
	foreign := protocol.Blob{Repository: "default", Key: remoteRun.NewKey(keys.ManagerWriter, false)}
	reporting := func(blob protocol.Blob) *runner.Result {
		return &runner.Result{Refs: map[string]runner.OutputRef{"o": {Blob: blob}}}
	}

	result, failure := readResult(string(reporting(own).Encode()), launch)
	g.Expect(failure).To(BeNil())
	g.Expect(result.Refs).To(HaveKey("o"))
	for _, forged := range []*runner.Result{reporting(foreign), {ResultBlob: &foreign}} {
		result, failure = readResult(string(forged.Encode()), launch)
		g.Expect(failure).To(Equal(&foreignBlobState))
		g.Expect(result.Refs).To(BeEmpty())
	}
}

func TestARemoteResourcePodPassesOnOnlyItsOwnBlobsAndThoseOfItsScope(t *testing.T) {
	g := NewWithT(t)
	given := artifactAt("ns/given")
	launch, _ := newRemoteLaunch(t, "resource: {action: get}", v1alpha1.Values{"given": given})
	accept := func(value v1alpha1.Value) (v1alpha1.Value, *v1alpha1.State) {
		accepted, failure := acceptResourceOutputs(v1alpha1.Values{"o": value}, launch)
		return accepted["o"], failure
	}
	ownBlob := v1alpha1.Blob{Repository: "default", Key: remoteRun.NewKey(NewGrant(launch).Writer(), false)}
	own := v1alpha1.ValueRef{Blob: ownBlob, Type: v1alpha1.TypeString}.Value()
	for _, value := range []v1alpha1.Value{given, own, {Raw: []byte(`1.0`)}, {Raw: []byte(`{"id":9007199254740993}`)}} {
		g.Expect(accept(value)).To(Equal(value))
	}

	sibling := remoteRun.NewKey(keys.ManagerWriter, false)
	for _, value := range []v1alpha1.Value{artifactAt("ns/other"), artifactAt(sibling), largeValueAt(sibling)} {
		_, failure := accept(value)
		g.Expect(failure).To(Equal(&foreignBlobState), string(value.Raw))
	}

	keyTwice := strings.TrimSuffix(string(given.Raw), "}") + "," + string(artifactAt("ns/other").Raw[1:])
	g.Expect(accept(v1alpha1.Value{Raw: []byte(keyTwice)})).To(Equal(given))
}

func TestARemoteResourcePodMayPassOnAValueThatWasSavedToShrinkItsJob(t *testing.T) {
	g := NewWithT(t)
	text := strings.Repeat("x", 200<<10)
	launch, _ := newRemoteLaunch(t, "resource: {action: get}", v1alpha1.Values{"text": {Raw: []byte(`"` + text + `"`)}})
	scopeOfJob, err := launch.Vars.ShrinkScope(*launch.Scope)
	g.Expect(err).NotTo(HaveOccurred())
	reported := scopeOfJob.Params["text"].Value.Ref()
	reported.Key = "whatever the pod says"

	accepted, failure := acceptResourceOutputs(v1alpha1.Values{"o": reported.Value()}, launch)
	g.Expect(failure).To(BeNil())
	g.Expect(launch.Vars.Load(expr.NewRef(*accepted["o"].Ref()))).To(BeEquivalentTo(text))
}
