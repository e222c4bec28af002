package pod

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/runner"
)

const (
	// PlanDir is the folder in which a container finds the runner's plan, and the token, the address and the
	// certificate with which it reaches the gateway.
	PlanDir    = MountRoot + "/plan"
	planVolume = "windlass-plan"

	planAnnotation           = "windlass.dev/plan"
	gatewayAddressAnnotation = "windlass.dev/gateway"
	// GatewayCAAnnotation holds, as PEM, the certificate authority that a pod trusts for the gateway.
	GatewayCAAnnotation = "windlass.dev/gateway-ca"
)

// AddPlan adds to a pod the volume with the files of PlanDir, and returns a mount for it.
// The plan lists the inputs and outputs that the runner is to move. AddGatewayAddress must be called afterwards.
func AddPlan(pod *corev1.Pod, plan runner.Plan) corev1.VolumeMount {
	encoded, _ := json.Marshal(plan) // Strings, numbers and JSON always encode.
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, planAnnotation, string(encoded))
	// A pod with a projected token must name its service account, and not every cluster fills that in.
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, "default")

	token := &corev1.ServiceAccountTokenProjection{Audience: protocol.Audience, Path: gatewayclient.TokenFile}
	files := &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
		fileFromAnnotation(runner.PlanFile, planAnnotation),
		fileFromAnnotation(gatewayclient.AddressFile, gatewayAddressAnnotation),
		fileFromAnnotation(gatewayclient.CAFile, GatewayCAAnnotation),
	}}
	volume := corev1.Volume{Name: planVolume}
	volume.Projected = &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{{ServiceAccountToken: token}, {DownwardAPI: files}},
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	return corev1.VolumeMount{Name: planVolume, MountPath: PlanDir, ReadOnly: true}
}

// AddGatewayAddress tells a pod where the gateway is, if the pod has a plan. It fails only just after installation,
// before the gateway has a certificate.
func AddGatewayAddress(pod *corev1.Pod, gateway gatewayclient.Endpoint) error {
	if pod.Annotations[planAnnotation] == "" || gateway.Address == "" {
		return nil
	}
	caBundle, err := gateway.CABundle()
	if err != nil {
		return fmt.Errorf("the gateway's certificate: %w", err)
	}
	pod.Annotations[gatewayAddressAnnotation] = gateway.Address
	pod.Annotations[GatewayCAAnnotation] = string(caBundle)
	return nil
}
