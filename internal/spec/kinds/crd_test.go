package kinds

import (
	"io/fs"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/config"
)

// The Stage's CRD stands for the others, whose schemas of a workload are generated from the same Go types.
func TestEveryWorkloadBlockPreservesUnknownFields(t *testing.T) {
	g := NewWithT(t)
	text, err := fs.ReadFile(config.FS, "crd/bases/windlass.dev_stages.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal(text, &crd)).To(Succeed())
	spec := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]

	for _, workloadKind := range v1alpha1.WorkloadKinds {
		if block, found := spec.Properties[string(workloadKind)]; found {
			checkPreservesUnknownFields(t, string(workloadKind), block)
		} else {
			t.Errorf("the CRD of Stage has no field %q: run `make generate`", workloadKind)
		}
	}
}

// checkPreservesUnknownFields checks the schema of the field at path, and those of the structs within it.
func checkPreservesUnknownFields(t *testing.T, path string, schema apiextensionsv1.JSONSchemaProps) {
	t.Helper()
	isStruct := schema.Type == "object" && schema.AdditionalProperties == nil
	if isStruct && !ptr.Deref(schema.XPreserveUnknownFields, false) {
		t.Errorf("the API server would drop or refuse a misspelt field in %s before admission could report it: "+
			"add `// +kubebuilder:pruning:PreserveUnknownFields` to its struct in api/v1alpha1, "+
			"and run `make generate`", path)
	}
	for name, property := range schema.Properties {
		checkPreservesUnknownFields(t, path+"."+name, property)
	}
	if schema.Items != nil {
		checkPreservesUnknownFields(t, path+"[]", *schema.Items.Schema)
	}
}
