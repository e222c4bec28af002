// Package reuse holds the rules of `pod.reuse`: its limits, and which work can run in a shared pod.
//
// The compiler refuses work that asks for reuse and cannot have it. Package workload/sharedpod applies the same rules
// when an attempt starts, and gives work that has reuse only from `defaults` a pod of its own.
package reuse

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/podenv"
)

// MaxCount is the highest value of both `pods` and `concurrency`.
const MaxCount = 1000

// Settings is a rendered `pod.reuse`.
type Settings struct {
	Pods        int
	Concurrency int
}

// Render evaluates a `pod.reuse`.
func Render(block *v1alpha1.PodReuse, vars expr.Vars) (Settings, error) {
	pods, err := renderCount(block.Pods, vars)
	if err != nil {
		return Settings{}, fmt.Errorf("pod.reuse.pods: %w", err)
	}
	concurrency, err := renderCount(block.Concurrency, vars)
	if err != nil {
		return Settings{}, fmt.Errorf("pod.reuse.concurrency: %w", err)
	}
	return Settings{Pods: pods, Concurrency: concurrency}, nil
}

func renderCount(count *intstr.IntOrString, vars expr.Vars) (int, error) {
	if count == nil {
		return 1, nil
	}
	text, err := vars.Render(count.String())
	if err != nil {
		return 0, err
	}
	return ParseCount(text)
}

// ParseCount parses the value of `pods` or `concurrency`.
func ParseCount(text string) (int, error) {
	count, err := expr.ParseCount(text, 1)
	if count > MaxCount {
		return 0, fmt.Errorf("%d is over the limit: use a number from 1 to 1,000", count)
	}
	return int(count), err
}

// Obstacle is a field that keeps work from running in a shared pod.
type Obstacle struct {
	Field *field.Path
	// Reason says why, and what to write instead.
	Reason string
}

// FindObstacle returns what keeps some work, which has a pod, from sharing it. It returns nil if nothing does. A path
// that is an expression is no obstacle yet: check it with IsOwnPath once it is rendered.
func FindObstacle(work *v1alpha1.Work, workPath *field.Path) *Obstacle {
	switch {
	case work.Steps != nil:
		return &Obstacle{workPath.Child("steps"), "each step is a container of its own; make them stages"}
	case work.Container == nil:
		return &Obstacle{workPath.Child(string(work.WorkloadKind())), "only a `container` can"}
	case work.Checkpoint.IsOn():
		return &Obstacle{workPath.Child("checkpoint"), "it is saved when its own pod stops; keep only one of the two"}
	}
	if obstacle := findInContainer(work.Container, workPath.Child("container")); obstacle != nil {
		return obstacle
	}
	return findInFiles(work, workPath)
}

// podNameRead matches an expression that reads `pod.name`.
var podNameRead = regexp.MustCompile(`\$\{\{([^}]*[^\w.}'"])?pod\.name\b`)

func findInContainer(container *v1alpha1.Container, containerPath *field.Path) *Obstacle {
	fieldName := OwnProcessField(&corev1.Container{
		LivenessProbe:          container.LivenessProbe,
		StartupProbe:           container.StartupProbe,
		Lifecycle:              container.Lifecycle,
		TerminationMessagePath: container.TerminationMessagePath,
		Stdin:                  container.Stdin,
		TTY:                    container.TTY,
	})
	if fieldName != "" {
		return &Obstacle{containerPath.Child(fieldName), "it would apply to all the attempts in the pod; remove it"}
	}
	texts := slices.Concat(container.Command, container.Args, []string{container.Script})
	for _, variable := range container.Env {
		texts = append(texts, variable.Value)
	}
	if slices.ContainsFunc(texts, podNameRead.MatchString) {
		return &Obstacle{containerPath, "it reads pod.name before the pod is chosen; use the variable HOSTNAME"}
	}
	return nil
}

// OwnProcessField returns the name of a field that makes sense only if the command is the container's own process, or
// "" if the container sets none.
func OwnProcessField(container *corev1.Container) string {
	switch {
	case container.LivenessProbe != nil:
		return "livenessProbe"
	case container.StartupProbe != nil:
		return "startupProbe"
	case container.Lifecycle != nil:
		return "lifecycle"
	case container.TerminationMessagePath != "":
		return "terminationMessagePath"
	case container.Stdin:
		return "stdin"
	case container.TTY:
		return "tty"
	}
	return ""
}

func findInFiles(work *v1alpha1.Work, workPath *field.Path) *Obstacle {
	const (
		sharedPath   = "other attempts would have the same file; leave the path out, or start it with $"
		sharedSecret = "the step could read the location's Secret; move the transfer to a stage without reuse"
	)
	isShared := func(filePath string) bool {
		return filePath != "" && !strings.HasPrefix(filePath, "${{") && !IsOwnPath(filePath)
	}
	for i := range work.Inputs {
		input, inputPath := &work.Inputs[i], workPath.Child("inputs").Index(i)
		if isShared(input.Path) {
			return &Obstacle{inputPath.Child("path"), sharedPath + podenv.Inputs}
		}
		if input.Secret() != nil {
			return &Obstacle{inputPath, sharedSecret}
		}
	}
	for i, output := range work.Outputs {
		outputPath := workPath.Child("outputs").Index(i)
		if isShared(output.Path) {
			return &Obstacle{outputPath.Child("path"), sharedPath + podenv.Outputs}
		}
		if output.To != nil && output.To.Secret() != nil {
			return &Obstacle{outputPath.Child("to"), sharedSecret}
		}
	}
	return nil
}

// IsOwnPath reports whether the path of an input or an output is in a folder that each attempt has to itself.
func IsOwnPath(filePath string) bool {
	folder, _, _ := strings.Cut(path.Clean(filePath), "/")
	return folder == "$"+podenv.Inputs || folder == "$"+podenv.Outputs
}
