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

// volumeUsage is what some of a pod's layers say of volumes.
type volumeUsage struct {
	mounts []mount
	// patchedVolumes names the volumes that patches add.
	patchedVolumes []string
	// mountsAny and addsAny are set where an expression decides what is mounted, or what is added.
	mountsAny, addsAny bool
}

type mount struct {
	volume string
	path   *field.Path
}

func (s *volumeUsage) addMounts(mounts []corev1.VolumeMount, container *field.Path) {
	for i, each := range mounts {
		if expr.HasExpr(each.Name) {
			s.mountsAny = true
		} else if each.Name != "" {
			s.mounts = append(s.mounts, mount{each.Name, container.Child("volumeMounts").Index(i).Child("name")})
		}
	}
}

func (s *volumeUsage) addPodSettings(pod *v1alpha1.PodSettings, path *field.Path) {
	if pod == nil {
		return
	}
	for i := range pod.InitContainers {
		s.addMounts(pod.InitContainers[i].VolumeMounts, path.Child("initContainers").Index(i))
	}
	for i := range pod.Sidecars {
		s.addMounts(pod.Sidecars[i].VolumeMounts, path.Child("sidecars").Index(i))
	}
	if pod.Patch != nil {
		s.addPatch(*pod.Patch, path.Child("patch"))
	}
}

func (s *volumeUsage) addPatch(value v1alpha1.Value, path *field.Path) {
	patch, computed, _ := podpatch.Read(value, path) // its mistakes are reported by checkPodPatch
	for _, volume := range patch.Spec.Volumes {
		s.patchedVolumes = append(s.patchedVolumes, volume.Name)
	}
	for i := range patch.Spec.InitContainers {
		s.addMounts(patch.Spec.InitContainers[i].VolumeMounts, path.Child("initContainers").Index(i))
	}
	for i := range patch.Spec.Containers {
		s.addMounts(patch.Spec.Containers[i].VolumeMounts, path.Child("containers").Index(i))
	}
	s.mountsAny = s.mountsAny || bytes.Contains(value.Raw, []byte(`"volumeDevices"`))
	for _, each := range computed {
		within := strings.TrimPrefix(each.Path.String(), path.String())
		s.addsAny = s.addsAny || computedVolume.MatchString(within)
		s.mountsAny = s.mountsAny || computedMount.MatchString(within)
	}
}

// These match the places in a patch at which an expression can bring a volume, or a mount.
var (
	computedVolume = regexp.MustCompile(`^(\.volumes(\[\d+\](\.name)?)?)?$`)
	computedMount  = regexp.MustCompile(`^(\.(containers|initContainers)(\[\d+\](\.volumeMounts(\[\d+\](\.name)?)?)?)?)?$`)
)

// defaultVolumeUsage is what a workflow's defaults say.
func (p *Plan) defaultVolumeUsage() (s volumeUsage) {
	if p.Defaults != nil {
		s.addPodSettings(p.Defaults.Pod, p.path.Child("defaults", "pod"))
	}
	return s
}

// volumeUsage is what a stage, the templates that run within its Stage, and the defaults of their libraries say.
func (n *Node) volumeUsage() (s volumeUsage) {
	for _, layer := range append([]*Node{n}, n.inlined...) {
		if container := kinds.Container(&layer.Work); container != nil {
			s.addMounts(container.VolumeMounts, layer.path.Child(string(layer.WorkloadKind())))
		}
		for i := range layer.Steps {
			s.addMounts(layer.Steps[i].VolumeMounts, layer.path.Child("steps").Index(i))
		}
		s.addPodSettings(layer.Pod, layer.path.Child("pod"))
		whole := layer.plan.workflow
		if whole != nil && whole.key.Workflow != "" && whole.Defaults != nil && whole.libraryDefaults.unusableReason == "" {
			s.addPodSettings(whole.Defaults.Pod, whole.path.Child("defaults", "pod"))
		}
	}
	return s
}

// walkNested visits a stage, and those of the graphs within it that enter admits and that are not yet seen.
func (n *Node) walkNested(seen map[*Plan]bool, enter func(*Plan) bool, visit func(*Node)) {
	visit(n)
	if n.nested == nil || seen[n.nested] || !enter(n.nested) {
		return
	}
	seen[n.nested] = true
	for _, inner := range n.nested.Stages {
		inner.walkNested(seen, enter, visit)
	}
}

func (p *Plan) isTemplate() bool { return p.key.Template != "" }

// checkMountsAreDeclared checks that a workflow has the volumes which its stages, and the templates that they
// use, mount. A template that none of them uses is left to the workflow that does.
func (c *checker) checkMountsAreDeclared(plan *Plan) {
	defaults := plan.defaultVolumeUsage()
	declared := defaults.patchedVolumes
	for _, volume := range plan.Volumes {
		declared = append(declared, volume.Name)
	}
	for _, claim := range plan.Claims {
		declared = append(declared, claim.Name)
	}
	seen, reported := map[*Plan]bool{}, map[string]bool{}
	for _, entry := range plan.Stages {
		entry.walkNested(seen, (*Plan).isTemplate, func(node *Node) {
			own := node.volumeUsage()
			if !kinds.IsPod(&node.innermost().Work) || own.addsAny || defaults.addsAny {
				return
			}
			known := slices.Concat(declared, own.patchedVolumes)
			for _, each := range slices.Concat(defaults.mounts, own.mounts) {
				if !slices.Contains(known, each.volume) && !reported[each.path.String()] && !c.hasEnoughErrors() {
					reported[each.path.String()] = true
					c.reportUnknownMount(entry, each, known)
				}
			}
		})
	}
}

// reportUnknownMount holds a mount in another Workflow's template against the stage that leads there.
func (c *checker) reportUnknownMount(entry *Node, unknown mount, known []string) {
	advice := suggest.Advice(unknown.volume, known)
	if entry.plan.key == standaloneKey {
		advice += "; a Stage alone has only the volumes that its pod.patch adds"
	} else if len(known) == 0 {
		advice = "declare it in the workflow's volumes or volumeClaims"
	}
	if at := unknown.path.String(); strings.HasPrefix(at, usedRoot+"[") && entry.plan.key.Workflow == "" {
		c.invalidf(entry.path.Child("uses"), "it mounts the unknown volume %.63q of its caller, at %s: %s", unknown.volume, at, advice)
	} else {
		c.invalidf(unknown.path, "unknown volume %.63q: %s", unknown.volume, advice)
	}
}

// MayMount reports whether a pod of the stage, or of what it uses, may mount a volume of the stage's workflow.
func (n *Node) MayMount(volume string) (may bool) {
	has := func(s volumeUsage) bool {
		return s.mountsAny || slices.ContainsFunc(s.mounts, func(each mount) bool { return each.volume == volume })
	}
	// A whole Workflow has its own volumes, but the defaults around it still apply.
	enter := (*Plan).isTemplate
	byDefault := has(n.plan.defaultVolumeUsage())
	if byDefault {
		enter = func(*Plan) bool { return true }
	}
	n.walkNested(map[*Plan]bool{}, enter, func(node *Node) {
		may = may || kinds.IsPod(&node.innermost().Work) && (byDefault || has(node.volumeUsage()))
	})
	return may
}
