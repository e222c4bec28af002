package stored

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	etcd "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// snapshot is everything that an installation has stored for one namespace. It is the format of the files in testdata.
type snapshot struct {
	Namespace string `json:"namespace"`
	// Objects maps each etcd key to its object.
	Objects map[string]*unstructured.Unstructured `json:"objects"`
	// Files maps each path on the gateway's volume to the file's content.
	Files map[string][]byte `json:"files"`
}

var snapshotKinds = []schema.GroupVersionKind{
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindStage),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindTaskSet),
	{Version: "v1", Kind: "Pod"},
	{Group: "apps", Version: "v1", Kind: "ControllerRevision"},
}

// writeSnapshot saves a namespace's objects, except for its agent, and the gateway's files to a new file.
func writeSnapshot(ctx context.Context, namespace, file string) {
	GinkgoHelper()
	s := snapshot{Namespace: namespace, Objects: map[string]*unstructured.Unstructured{}, Files: map[string][]byte{}}
	for _, kind := range snapshotKinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		Expect(admin.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		for _, object := range list.Items {
			if object.GetLabels()[v1alpha1.LabelComponent] != v1alpha1.ComponentAgent {
				object.SetResourceVersion("")
				s.Objects[etcdKey(kind, namespace, object.GetName())] = &object
			}
		}
	}
	volume := os.DirFS(cluster.GatewayDir())
	Expect(fs.WalkDir(volume, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			s.Files[name], err = fs.ReadFile(volume, name)
		}
		return err
	})).To(Succeed())
	data, err := json.Marshal(s)
	Expect(err).NotTo(HaveOccurred())
	Expect(file).NotTo(BeAnExistingFile(), "a snapshot is never replaced")
	Expect(os.WriteFile(file, data, 0o600)).To(Succeed())
}

// etcdKey returns the key under which the API server stores an object.
func etcdKey(kind schema.GroupVersionKind, namespace, name string) string {
	group := strings.TrimPrefix(kind.Group, "apps") // Kubernetes leaves its oldest groups out of the key
	resource := strings.ToLower(kind.Kind) + "s"
	return path.Join("/registry", group, resource, namespace, name)
}

func readSnapshot(file string) (s snapshot) {
	GinkgoHelper()
	data, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(data, &s)).To(Succeed())
	return s
}

// restore puts the snapshot into the cluster and onto the gateway's volume. It writes to etcd directly, because the API
// server would give each object a new UID.
func (s snapshot) restore(ctx context.Context) {
	GinkgoHelper()
	store, err := etcd.NewFromURL(cluster.EtcdURL())
	Expect(err).NotTo(HaveOccurred())
	defer store.Close()
	var puts []etcd.Op
	for key, object := range s.Objects {
		data, err := object.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		puts = append(puts, etcd.OpPut(key, string(data)))
	}
	Expect(store.Txn(ctx).Then(puts...).Commit()).To(HaveField("Succeeded", true))
	for name, content := range s.Files {
		file := filepath.Join(cluster.GatewayDir(), name)
		Expect(os.MkdirAll(filepath.Dir(file), 0o700)).To(Succeed())
		Expect(os.WriteFile(file, content, 0o600)).To(Succeed())
	}
}

// copyCacheEntryToKey adds a copy of the snapshot's cache entry, at the path where the old version would have stored
// the entry of a stage with that `cache.key`.
func (s snapshot) copyCacheEntryToKey(key string) {
	folder := s.Namespace + "/cache/"
	digest := sha256.Sum256(fmt.Appendf(nil, "%d:%s", len(key), key))
	for name, content := range maps.Clone(s.Files) {
		if strings.HasPrefix(name, folder) {
			s.Files[fmt.Sprintf("%s%x", folder, digest)] = content
		}
	}
}
