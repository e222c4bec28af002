package stored

import (
	"context"
	"encoding/json"
	"io/fs"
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

	api "windlass.dev/windlass/api/v1alpha1"
)

// snapshot is what an installation has stored for a namespace.
type snapshot struct {
	Namespace string `json:"namespace"`
	// Objects is by etcd's keys, and Files by their paths on the gateway's volume.
	Objects map[string]*unstructured.Unstructured `json:"objects"`
	Files   map[string][]byte                     `json:"files"`
}

var kinds = []schema.GroupVersionKind{
	api.GroupVersion.WithKind(api.KindWorkflow), api.GroupVersion.WithKind(api.KindWorkflowRun), api.GroupVersion.WithKind(api.KindStage),
	api.GroupVersion.WithKind(api.KindTaskSet), {Version: "v1", Kind: "Pod"}, {Group: "apps", Version: "v1", Kind: "ControllerRevision"},
}

func save(ctx context.Context, namespace, file string) {
	GinkgoHelper()
	s := snapshot{Namespace: namespace, Objects: map[string]*unstructured.Unstructured{}, Files: map[string][]byte{}}
	for _, kind := range kinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		Expect(admin.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		for _, object := range list.Items {
			if object.GetLabels()[api.LabelComponent] != api.ComponentAgent {
				object.SetResourceVersion("")
				group := strings.TrimPrefix(kind.Group, "apps") // Kubernetes leaves its oldest groups out of the key
				s.Objects[path.Join("/registry", group, strings.ToLower(kind.Kind)+"s", namespace, object.GetName())] = &object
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

func read(file string) (s snapshot) {
	GinkgoHelper()
	data, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(data, &s)).To(Succeed())
	return s
}

// restore writes to etcd itself, since the API server would give each object a new UID.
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
