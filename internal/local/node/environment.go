package node

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/spec/podenv"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// environment holds the variables that a container declares. It leaves out those that come from this machine, because
// `$(NAME)` does not see an image's variables in a real pod either.
type environment map[string]string

// pathVariables are the variables in which Windlass passes a path to a step.
var pathVariables = []string{podenv.Inputs, podenv.Outputs, podenv.Workspace, podenv.Checkpoint}

func (e environment) expand(text string) string { return podenv.Expand(text, e) }

// resolveEnvironment returns a container's variables. It fails if an object that they refer to is missing, and the
// caller tries again when the cluster changes.
func (s *sandbox) resolveEnvironment(ctx context.Context, pod *corev1.Pod, c *corev1.Container) (environment, error) {
	env := environment{}
	reader := sourceReader{reader: s.node.apiReader, pod: pod}
	for _, source := range c.EnvFrom {
		data, err := reader.envFrom(ctx, source)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[source.Prefix+key] = value
		}
	}
	for _, variable := range c.Env {
		switch {
		case variable.Name == podworkload.BlockStartEnv:
			// This variable keeps a container from starting if its pod is stopped during an image pull. This node pulls
			// no images, so it need not look the variable up.
		case variable.ValueFrom != nil:
			value, found, err := reader.valueFrom(ctx, variable.ValueFrom)
			if err != nil {
				return nil, err
			}
			if found {
				env[variable.Name] = value
			}
		case slices.Contains(pathVariables, variable.Name):
			env[variable.Name] = s.hostPath(c, env.expand(variable.Value))
		default:
			env[variable.Name] = env.expand(variable.Value)
		}
	}
	if !isAgentProgram(c.Command[0]) {
		return env, nil
	}
	env["KUBECONFIG"] = s.path("kubeconfig")
	return env, s.node.writeKubeConfig(ctx, pod, env["KUBECONFIG"])
}

// processEnv returns the environment of a container's process: the container's own variables, and a few basic ones
// that an image or the container runtime would set.
func (s *sandbox) processEnv(env environment) (list []string) {
	merged := environment{
		"PATH":     os.Getenv("PATH"),
		"HOME":     os.Getenv("HOME"),
		"HOSTNAME": s.name,
		"TMPDIR":   s.path(tempDir),
	}
	maps.Copy(merged, env)
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		list = append(list, name+"="+merged[name])
	}
	return list
}

// sourceReader reads the Secrets and ConfigMaps that a pod's variables and volumes refer to. Its errors become the
// container's waiting message, so they keep the kubelet's wording and are not wrapped.
type sourceReader struct {
	reader client.Reader
	pod    *corev1.Pod
}

func (s sourceReader) envFrom(ctx context.Context, source corev1.EnvFromSource) (map[string]string, error) {
	if ref := source.SecretRef; ref != nil {
		return s.secret(ctx, ref.Name, ref.Optional)
	}
	return s.configMap(ctx, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
}

// valueFrom returns the value of a variable. found is false if the value is optional and missing.
func (s sourceReader) valueFrom(
	ctx context.Context, source *corev1.EnvVarSource,
) (value string, found bool, err error) {
	var (
		data            map[string]string
		key, objectName string
		optional        *bool
	)
	configMap, secret := source.ConfigMapKeyRef, source.SecretKeyRef
	switch {
	case configMap != nil:
		key, objectName, optional = configMap.Key, "ConfigMap "+configMap.Name, configMap.Optional
		data, err = s.configMap(ctx, configMap.Name, optional)
	case secret != nil:
		key, objectName, optional = secret.Key, "Secret "+secret.Name, secret.Optional
		data, err = s.secret(ctx, secret.Name, optional)
	default:
		value, err = podField(s.pod, source.FieldRef.FieldPath)
		return value, true, err
	}
	value, found = data[key]
	if err == nil && !found && !ptr.Deref(optional, false) {
		err = fmt.Errorf("couldn't find key %s in %s", key, objectName)
	}
	return value, found, err
}

func (s sourceReader) configMap(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	var configMap corev1.ConfigMap
	err := s.get(ctx, name, optional, &configMap)
	return configMap.Data, err
}

func (s sourceReader) secret(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	var secret corev1.Secret
	err := s.get(ctx, name, optional, &secret)
	return toStrings(secret.Data), err
}

func toStrings(binary map[string][]byte) map[string]string {
	data := map[string]string{}
	for key, value := range binary {
		data[key] = string(value)
	}
	return data
}

func (s sourceReader) get(ctx context.Context, name string, optional *bool, into client.Object) error {
	err := s.reader.Get(ctx, client.ObjectKey{Namespace: s.pod.Namespace, Name: name}, into)
	if ptr.Deref(optional, false) {
		return client.IgnoreNotFound(err)
	}
	return err
}

// podField returns the value of a fieldRef, such as metadata.name or metadata.labels['app'].
func podField(pod *corev1.Pod, fieldPath string) (string, error) {
	name, key, subscripted := strings.Cut(strings.TrimSuffix(fieldPath, "']"), "['")
	switch {
	case subscripted && name == "metadata.annotations":
		return pod.Annotations[key], nil
	case subscripted && name == "metadata.labels":
		return pod.Labels[key], nil
	}
	value, found := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           pod.Spec.NodeName,
		"spec.serviceAccountName": serviceAccount(pod),
		"status.hostIP":           loopback,
		"status.hostIPs":          loopback,
		"status.podIP":            loopback,
		"status.podIPs":           loopback,
	}[fieldPath]
	if !found {
		return "", fmt.Errorf("it takes a real node for the fieldRef %s", fieldPath)
	}
	return value, nil
}
