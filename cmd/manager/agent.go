package main

import (
	"flag"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/internal/controller/taskset"
)

func bindAgentFlags(flags *flag.FlagSet, agent *taskset.AgentSettings) {
	flags.StringVar(&agent.Image.Name, "agent-image", "", "The image of the agents; that of --image by default.")
	flags.DurationVar(&agent.IdleTimeout, "agent-idle", 0, "How long an agent without work stays up; five minutes by default.")
	flags.Func("agent-resources", "An agent's resources, as in `{requests: {cpu: 100m}, limits: {memory: 1Gi}}`.", func(text string) error {
		return yaml.UnmarshalStrict([]byte(text), &agent.Resources)
	})
	flags.Func("agent-pull-secret", "The `name` of a pull secret in each agent's namespace. It may be repeated.", func(name string) error {
		agent.PullSecrets = append(agent.PullSecrets, corev1.LocalObjectReference{Name: name})
		return nil
	})
}
