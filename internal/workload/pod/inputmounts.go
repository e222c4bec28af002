package pod

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/podenv"
)

// placeInputs decides how each input gets to its path. It mounts what must be mounted, and returns for each
// step the inputs that it is to write, as NAME=PATH.
//
// A path in one of the step's mounts lies in that volume. Any other path gets a mount of its own, since
// the step's user may be unable to write there. An input that may turn out to be absent gets none,
// which would make a folder in its place.
func placeInputs(inputs []*input, steps []*corev1.Container) (writes [][]string) {
	// An input that lies within another is written after it.
	inputs = slices.SortedStableFunc(slices.Values(inputs), func(a, b *input) int { return cmp.Compare(len(a.path), len(b.path)) })
	type target struct{ input, volume, path string }
	written := map[target]bool{}
	for _, step := range steps {
		var own []string
		for _, in := range inputs {
			at := target{input: in.Name}
			switch mount := mountOf(step, in.path); {
			case !path.IsAbs(in.path):
			case mount != nil:
				at.volume, at.path = mount.Name, path.Join(mount.SubPath+mount.SubPathExpr, strings.TrimPrefix(in.path, path.Clean(mount.MountPath)))
			case in.Optional && in.IsStaged():
				at.path = step.Name
			default:
				in.Mounted = true
				step.VolumeMounts = append(step.VolumeMounts, corev1.VolumeMount{Name: workVolume, MountPath: in.path, SubPath: path.Join(runner.MountsDir, in.Name)})
			}
			if !written[at] {
				written[at], own = true, append(own, in.Name+"="+in.path)
			}
		}
		writes = append(writes, own)
	}
	return writes
}

// deferWorkingDir returns a step's working folder if the runner is to make it, and then has the container
// start at the top of that folder's mount. The container runtime would make the folder, and its parents,
// as root. A step of another user could then not write an input whose path goes through one of them.
func deferWorkingDir(step *corev1.Container, inputs []*input) string {
	dir := path.Clean(step.WorkingDir)
	mount := mountOf(step, dir)
	if mount == nil || dir == path.Clean(mount.MountPath) {
		return ""
	}
	top := path.Clean(mount.MountPath)
	first, _, _ := strings.Cut(strings.TrimPrefix(dir, top+"/"), "/")
	crosses := func(in *input) bool {
		at := folderVariables.Replace(in.path)
		return at == top || strings.HasPrefix(at+"/", path.Join(top, first)+"/")
	}
	if !slices.ContainsFunc(inputs, crosses) {
		return ""
	}
	step.WorkingDir = top
	return dir
}

// folderVariables resolves the variables that an input's path may begin with.
var folderVariables = strings.NewReplacer(
	"$"+podenv.Inputs, path.Join(workDir, runner.InputsDir),
	"$"+podenv.Outputs, path.Join(workDir, runner.OutputsDir),
	"$"+podenv.Workspace, workspaceDir)

// mountOf returns the deepest of a container's mounts that has a path in it, or nil.
func mountOf(container *corev1.Container, file string) (deepest *corev1.VolumeMount) {
	for i, mount := range container.VolumeMounts {
		if strings.HasPrefix(file+"/", path.Clean(mount.MountPath)+"/") && (deepest == nil || len(mount.MountPath) > len(deepest.MountPath)) {
			deepest = &container.VolumeMounts[i]
		}
	}
	return deepest
}
