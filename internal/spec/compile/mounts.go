package compile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/podpatch"
	"windlass.dev/windlass/internal/spec/suggest"
)

// volumeUsage says which volumes some containers mount, and which volumes their pod's patches add.
type volumeUsage struct {
	mounts []mount
	// patchedVolumes holds the names of the volumes that patches add.
	patchedVolumes []string
	// mayMountAny is true if an expression determines which volume is mounted.
	mayMountAny bool
	// mayAddAny is true if an expression determines which volume a patch adds.
	mayAddAny bool
}

// mount is one mount of a volume whose name is a literal.
type mount struct {
	volume string
	// path is the path of the mount's `name` field.
	path *field.Path
}

func (u *volumeUsage) addMounts(mounts []corev1.VolumeMount, containerPath *field.Path) {
	for i, volumeMount := range mounts {
		if expr.HasExpr(volumeMount.Name) {
			u.mayMountAny = true
		} else if volumeMount.Name != "" {
			namePath := containerPath.Child("volumeMounts").Index(i).Child("name")
			u.mounts = append(u.mounts, mount{volume: volumeMount.Name, path: namePath})
		}
	}
}

func (u *volumeUsage) addPodSettings(pod *v1alpha1.PodSettings, path *field.Path) {
	if pod == nil {
		return
	}
	for i := range pod.InitContainers {
		u.addMounts(pod.InitContainers[i].VolumeMounts, path.Child("initContainers").Index(i))
	}
	for i := range pod.Sidecars {
		u.addMounts(pod.Sidecars[i].VolumeMounts, path.Child("sidecars").Index(i))
	}
	if pod.Patch != nil {
		u.addPatch(*pod.Patch, path.Child("patch"))
	}
}

// These match the paths inside a patch at which an expression can supply a volume's name, or a mount's name. That is
// the name itself or anything that contains it, up to the whole patch.
var (
	computedVolumePattern = regexp.MustCompile(`^(\.volumes(\[\d+\](\.name)?)?)?$`)
	computedMountPattern  = regexp.MustCompile(
		`^(\.(containers|initContainers)(\[\d+\](\.volumeMounts(\[\d+\](\.name)?)?)?)?)?$`)
)

func (u *volumeUsage) addPatch(value v1alpha1.Value, path *field.Path) {
	patch, computedFields, _ := podpatch.Read(value, path) // checkPodPatch reports any errors.
	for _, volume := range patch.Spec.Volumes {
		u.patchedVolumes = append(u.patchedVolumes, volume.Name)
	}
	for i := range patch.Spec.InitContainers {
		u.addMounts(patch.Spec.InitContainers[i].VolumeMounts, path.Child("initContainers").Index(i))
	}
	for i := range patch.Spec.Containers {
		u.addMounts(patch.Spec.Containers[i].VolumeMounts, path.Child("containers").Index(i))
	}
	// A block device also uses a volume. Those are rare, so any of them is assumed to use every volume.
	u.mayMountAny = u.mayMountAny || bytes.Contains(value.Raw, []byte(`"volumeDevices"`))
	for _, computed := range computedFields {
		pathInPatch := strings.TrimPrefix(computed.Path.String(), path.String())
		u.mayAddAny = u.mayAddAny || computedVolumePattern.MatchString(pathInPatch)
		u.mayMountAny = u.mayMountAny || computedMountPattern.MatchString(pathInPatch)
	}
}

func (u *volumeUsage) mayMount(volume string) bool {
	return u.mayMountAny || slices.ContainsFunc(u.mounts, func(m mount) bool { return m.volume == volume })
}

// defaultVolumeUsage returns the volumes that the plan's `defaults` use.
func (p *Plan) defaultVolumeUsage() *volumeUsage {
	usage := &volumeUsage{}
	if p.Defaults != nil {
		usage.addPodSettings(p.Defaults.Pod, p.path.Child("defaults", "pod"))
	}
	return usage
}

// volumeUsage returns the volumes that the stage uses, with its inlined templates and the defaults of their libraries.
func (n *Node) volumeUsage() *volumeUsage {
	usage := &volumeUsage{}
	for _, layer := range n.withInlined() {
		if container := kinds.Container(&layer.Work); container != nil {
			usage.addMounts(container.VolumeMounts, layer.path.Child(string(layer.WorkloadKind())))
		}
		for i := range layer.Steps {
			usage.addMounts(layer.Steps[i].VolumeMounts, layer.path.Child("steps").Index(i))
		}
		usage.addPodSettings(layer.Pod, layer.path.Child("pod"))
		workflow := layer.plan.workflow
		isLibrary := workflow != nil && workflow.key.Workflow != "" && workflow.Defaults != nil
		if isLibrary && workflow.libraryDefaults.unusableReason == "" {
			usage.addPodSettings(workflow.Defaults.Pod, workflow.path.Child("defaults", "pod"))
		}
	}
	return usage
}

// walkNested visits the stage, and then the stages of its nested plan, recursively. It skips a plan that is in seen, or
// for which shouldEnter returns false.
func (n *Node) walkNested(seen map[*Plan]bool, shouldEnter func(*Plan) bool, visit func(*Node)) {
	visit(n)
	if n.nested == nil || seen[n.nested] || !shouldEnter(n.nested) {
		return
	}
	seen[n.nested] = true
	for _, inner := range n.nested.Stages {
		inner.walkNested(seen, shouldEnter, visit)
	}
}

// checkMountsAreDeclared checks that a workflow declares every volume that its stages mount, including the stages of
// the templates that it uses. A template has no volumes of its own, so it is checked only where it is used.
func (c *checker) checkMountsAreDeclared(plan *Plan) {
	defaults := plan.defaultVolumeUsage()
	declared := defaults.patchedVolumes
	for _, volume := range plan.Volumes {
		declared = append(declared, volume.Name)
	}
	for _, claim := range plan.Claims {
		declared = append(declared, claim.Name)
	}
	seenPlans := map[*Plan]bool{}
	reportedPaths := map[string]bool{}
	for _, stage := range plan.Stages {
		stage.walkNested(seenPlans, (*Plan).isTemplate, func(node *Node) {
			usage := node.volumeUsage()
			if !node.runsPod() || usage.mayAddAny || defaults.mayAddAny {
				return
			}
			available := slices.Concat(declared, usage.patchedVolumes)
			for _, m := range slices.Concat(defaults.mounts, usage.mounts) {
				if !slices.Contains(available, m.volume) && !reportedPaths[m.path.String()] && !c.hasEnoughErrors() {
					reportedPaths[m.path.String()] = true
					c.reportUnknownMount(stage, m, available)
				}
			}
		})
	}
}

// reportUnknownMount reports a mount that is reached from stage. If the mount is in a used Workflow, the error is at
// the stage's `uses`, because it is the caller that has to declare the volume.
func (c *checker) reportUnknownMount(stage *Node, unknown mount, available []string) {
	advice := suggest.Advice(unknown.volume, available)
	if stage.isStandalone() {
		advice += "; a Stage alone has only the volumes that its pod.patch adds"
	} else if len(available) == 0 {
		advice = "declare it in the workflow's volumes or volumeClaims"
	}
	if isInUsedWorkflow(unknown.path.String()) && stage.plan.key.Workflow == "" {
		c.invalidf(stage.path.Child("uses"), "it mounts the unknown volume %.63q of its caller, at %s: %s",
			unknown.volume, unknown.path, advice)
	} else {
		c.invalidf(unknown.path, "unknown volume %.63q: %s", unknown.volume, advice)
	}
}

// MayMount reports whether a pod of the stage, or of anything that it uses, may mount a volume of the stage's workflow.
func (n *Node) MayMount(volume string) bool {
	// A nested Workflow has volumes of its own, so it matters only if the defaults, which it inherits, mount this one.
	isMountedByDefaults := n.plan.defaultVolumeUsage().mayMount(volume)
	shouldEnter := func(plan *Plan) bool { return plan.isTemplate() || isMountedByDefaults }
	mayMount := false
	n.walkNested(map[*Plan]bool{}, shouldEnter, func(node *Node) {
		if !mayMount && node.runsPod() {
			mayMount = isMountedByDefaults || node.volumeUsage().mayMount(volume)
		}
	})
	return mayMount
}
