package config_test

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
)

func decoded[T any](g Gomega, dir, kind string) (objects []T) {
	for _, data := range built(g, dir, kind) {
		var object T
		g.Expect(yaml.Unmarshal(data, &object)).To(Succeed())
		objects = append(objects, object)
	}
	return objects
}

// caller is a pod. Its namespace has no labels if it is Windlass's own.
type caller struct{ namespace, pod labels.Set }

// admits reads policies as a network plugin would. The test cluster's enforces none.
func admits(g Gomega, policies []networkingv1.NetworkPolicy, from caller, to labels.Set, port int32) bool {
	matches := func(written *metav1.LabelSelector, set labels.Set) bool {
		selector, err := metav1.LabelSelectorAsSelector(written)
		g.Expect(err).NotTo(HaveOccurred())
		return written == nil || selector.Matches(set)
	}
	isolated := false
	for _, policy := range policies {
		if !matches(&policy.Spec.PodSelector, to) {
			continue
		}
		isolated = true
		for _, rule := range policy.Spec.Ingress {
			if rule.Ports[0].Port.IntVal == port && (rule.From == nil || slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
				return (peer.NamespaceSelector != nil || from.namespace == nil) && matches(peer.NamespaceSelector, from.namespace) && matches(peer.PodSelector, from.pod)
			})) {
				return true
			}
		}
	}
	return !isolated
}

func TestTheNetworkPoliciesAdmitOnlyThoseWhoNeedAPort(t *testing.T) {
	g := NewWithT(t)
	policies, team := decoded[networkingv1.NetworkPolicy](g, "testdata/confined", "NetworkPolicy"), labels.Set{"team": "a"}
	callers := map[string]caller{
		"step":     {team, labels.Set{v1alpha1.LabelComponent: v1alpha1.ComponentStep}},
		"agent":    {team, labels.Set{v1alpha1.LabelComponent: v1alpha1.ComponentAgent}},
		"stranger": {team, labels.Set{"app.kubernetes.io/name": "windlass"}},
		"scraper":  {labels.Set{"windlass.dev/metrics": "allowed"}, nil},
		"sender":   {labels.Set{"windlass.dev/gateway": "allowed"}, nil},
	}
	deployments := append(decoded[appsv1.Deployment](g, "testdata/confined", "Deployment"), decoded[appsv1.Deployment](g, "testdata/instance", "Deployment")...)
	for _, deployment := range deployments {
		callers["windlass"] = caller{pod: deployment.Spec.Template.Labels}
	}
	admitted := map[string][]string{}
	for _, deployment := range deployments {
		for _, port := range deployment.Spec.Template.Spec.Containers[0].Ports {
			for name, from := range callers {
				if admits(g, policies, from, deployment.Spec.Template.Labels, port.ContainerPort) {
					admitted[deployment.Name+" "+port.Name] = append(admitted[deployment.Name+" "+port.Name], name)
				}
			}
		}
	}
	g.Expect(admitted).To(SatisfyAll(
		HaveLen(6),
		HaveKeyWithValue("windlass-gateway read", HaveLen(len(callers))),
		HaveKeyWithValue("windlass-gateway https", ConsistOf("step", "agent", "sender", "windlass")),
		HaveKeyWithValue("windlass-manager webhook", HaveLen(len(callers))),
		HaveKeyWithValue("windlass-manager metrics", ConsistOf("scraper")),
		HaveKeyWithValue("windlass-manager-batch metrics", ConsistOf("scraper")),
	))
}

func TestPostgreSQLGivesTheGatewayAloneItsURL(t *testing.T) {
	g, secrets := NewWithT(t), map[string]string{}
	for _, deployment := range decoded[appsv1.Deployment](g, "testdata/confined", "Deployment") {
		for _, variable := range deployment.Spec.Template.Spec.Containers[0].Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				secrets[deployment.Name+" "+variable.Name] = from.SecretKeyRef.Name + " " + from.SecretKeyRef.Key
			}
		}
	}
	g.Expect(secrets).To(Equal(map[string]string{"windlass-gateway WINDLASS_HISTORY_URL": "windlass-history url"}))
}

func TestCertManagerIsAskedForWhatTheProgramsServe(t *testing.T) {
	type certificate struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			SecretName string
			DNSNames   []string
		}
	}
	g, hosts, secrets := NewWithT(t), map[string][]string{}, map[string]string{}
	for _, c := range decoded[certificate](g, "testdata/cert-manager", "Certificate") {
		hosts[c.Spec.SecretName], secrets[c.Metadata.Namespace+"/"+c.Metadata.Name] = c.Spec.DNSNames, c.Spec.SecretName
	}
	g.Expect(hosts).To(And(
		HaveKeyWithValue(protocol.ManagerCertificateSecret, ConsistOf(protocol.ManagerService+".windlass-system.svc")),
		HaveKeyWithValue(protocol.CertificateSecret, ConsistOf("windlass-gateway.windlass-system.svc"))))
	for _, webhooks := range decoded[metav1.PartialObjectMetadata](g, "testdata/cert-manager", "WebhookConfiguration") {
		g.Expect(secrets[webhooks.Annotations["cert-manager.io/inject-ca-from"]]).To(Equal(protocol.ManagerCertificateSecret))
	}
}
