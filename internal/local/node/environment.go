package node

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/spec/podenv"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// environment is the variables that a container declares. As with an image's, `$(NAME)` does not see
// those that come from the machine.
type environment map[string]string

// pathVariables are those in which Windlass hands a step a path.
var pathVariables = []string{podenv.Inputs, podenv.Outputs, podenv.Workspace}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand does as the kubelet: `$$` becomes `$`, and `$(NAME)` the variable's value, if there is one.
func (e environment) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := e[match[2:len(match)-1]]; found {
			return value
		}
		return match
	})
}

// environment resolves a container's variables. An error is one that a change in the cluster can clear.
func (s *sandbox) environment(ctx context.Context, pod *corev1.Pod, c *corev1.Container) (environment, error) {
	env, from := environment{}, sources{reader: s.node.live, pod: pod}
	for _, source := range c.EnvFrom {
		data, err := from.whole(ctx, source)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[source.Prefix+key] = value
		}
	}
	for _, variable := range c.Env {
		if variable.Name == podworkload.BlockStartEnv { // This node pulls no image, so it starts nothing after a stop.
			continue
		}
		value, found, err := env.expand(variable.Value), true, error(nil)
		if variable.ValueFrom != nil {
			value, found, err = from.value(ctx, variable.ValueFrom)
		} else if slices.Contains(pathVariables, variable.Name) {
			value = s.hostPath(c, value)
		}
		if err != nil {
			return nil, err
		}
		if found {
			env[variable.Name] = value
		}
	}
	if c.Command[0] != "/"+agent.Program {
		return env, nil
	}
	env["KUBECONFIG"] = s.path("kubeconfig")
	return env, s.node.writeKubeConfig(ctx, pod, env["KUBECONFIG"])
}

// processEnv adds what stands in for an image's variables.
func (s *sandbox) processEnv(env environment) (list []string) {
	all := environment{"PATH": os.Getenv("PATH"), "HOME": os.Getenv("HOME"), "HOSTNAME": s.name, "TMPDIR": s.path(tempDir)}
	maps.Copy(all, env)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, name+"="+all[name])
	}
	return list
}

// sources reads what a pod's variables and volumes refer to.
type sources struct {
	reader client.Reader
	pod    *corev1.Pod
}

func (s sources) whole(ctx context.Context, source corev1.EnvFromSource) (map[string]string, error) {
	if ref := source.SecretRef; ref != nil {
		return s.secret(ctx, ref.Name, ref.Optional)
	}
	return s.configMap(ctx, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
}

func (s sources) value(ctx context.Context, source *corev1.EnvVarSource) (value string, found bool, err error) {
	var (
		data       map[string]string
		key, where string
		optional   *bool
	)
	switch configMap, secret := source.ConfigMapKeyRef, source.SecretKeyRef; {
	case configMap != nil:
		key, where, optional = configMap.Key, "ConfigMap "+configMap.Name, configMap.Optional
		data, err = s.configMap(ctx, configMap.Name, optional)
	case secret != nil:
		key, where, optional = secret.Key, "Secret "+secret.Name, secret.Optional
		data, err = s.secret(ctx, secret.Name, optional)
	default:
		value, err = podField(s.pod, source.FieldRef.FieldPath)
		return value, true, err
	}
	if value, found = data[key]; err == nil && !found && !ptr.Deref(optional, false) {
		err = fmt.Errorf("couldn't find key %s in %s", key, where)
	}
	return value, found, err
}

func (s sources) configMap(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	var configMap corev1.ConfigMap
	err := s.get(ctx, name, optional, &configMap)
	return configMap.Data, err
}

func (s sources) secret(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	var secret corev1.Secret
	err := s.get(ctx, name, optional, &secret)
	return texts(secret.Data), err
}

func texts(binary map[string][]byte) map[string]string {
	data := map[string]string{}
	for key, value := range binary {
		data[key] = string(value)
	}
	return data
}

func (s sources) get(ctx context.Context, name string, optional *bool, into client.Object) error {
	err := s.reader.Get(ctx, client.ObjectKey{Namespace: s.pod.Namespace, Name: name}, into)
	if ptr.Deref(optional, false) {
		return client.IgnoreNotFound(err)
	}
	return err
}

// podField returns the text of a fieldRef.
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
		"status.hostIP":           address,
		"status.hostIPs":          address,
		"status.podIP":            address,
		"status.podIPs":           address,
	}[fieldPath]
	if !found {
		return "", fmt.Errorf("it takes a real node for the fieldRef %s", fieldPath)
	}
	return value, nil
}
