package pod

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/runner"
)

const (
	// PlanDir is where a container has its plan, and the files with which it reaches the gateway.
	PlanDir    = MountRoot + "/plan"
	planVolume = "windlass-plan"

	planAnnotation    = "windlass.dev/plan"
	addressAnnotation = "windlass.dev/gateway"
	// GatewayCAAnnotation holds, as PEM, the authority that a pod trusts for the gateway.
	GatewayCAAnnotation = "windlass.dev/gateway-ca"
)

// AddPlan gives a pod a plan and a token for the gateway, and returns the mount that has them. The
// kubelet writes the files from annotations, and so expands nothing in them.
func AddPlan(pod *corev1.Pod, plan runner.Plan) corev1.VolumeMount {
	if pod.Annotations == nil {
		pod.Annotations = map[string]string{}
	}
	// A pod with a token must name its account, and not every cluster fills that in.
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, "default")
	encoded, _ := json.Marshal(plan) // strings, numbers and JSON always encode
	pod.Annotations[planAnnotation] = string(encoded)
	file := func(name, annotation string) corev1.DownwardAPIVolumeFile {
		return corev1.DownwardAPIVolumeFile{Path: name, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotation + "']"}}
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: planVolume, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: protocol.Audience, Path: gatewayclient.TokenFile}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				file(runner.PlanFile, planAnnotation), file(gatewayclient.AddressFile, addressAnnotation), file(gatewayclient.CAFile, GatewayCAAnnotation),
			}}},
		}},
	}})
	return corev1.VolumeMount{Name: planVolume, MountPath: PlanDir, ReadOnly: true}
}

// AddGatewayAddress tells a pod that has a plan where the gateway is. It fails only in the moments after
// installation, before the gateway has a certificate.
func AddGatewayAddress(pod *corev1.Pod, gateway gatewayclient.Endpoint) error {
	if pod.Annotations[planAnnotation] == "" || gateway.Address == "" {
		return nil
	}
	authority, err := gateway.CABundle()
	if err != nil {
		return fmt.Errorf("the gateway's certificate: %w", err)
	}
	pod.Annotations[addressAnnotation], pod.Annotations[GatewayCAAnnotation] = gateway.Address, string(authority)
	return nil
}
