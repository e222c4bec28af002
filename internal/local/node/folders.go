package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// These folders are inside each pod's folder.
const (
	workDir     = "work"
	tempDir     = "tmp"
	logsDir     = "logs"
	messagesDir = "messages"
	volumesDir  = "volumes"
)

func (s *sandbox) path(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

func (s *sandbox) messagePath(c *corev1.Container) string { return s.path(messagesDir, c.Name) }

func (s *sandbox) makeFolders(pod *corev1.Pod) error {
	for _, dir := range []string{workDir, tempDir, logsDir, messagesDir} {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return err
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if err := os.MkdirAll(s.path(volumesDir, volume.Name), 0o700); err != nil {
			return fmt.Errorf("volume %s: %w", volume.Name, err)
		}
	}
	return nil
}

// hostPath translates a path in a container to a path on this machine. Paths in volumes, and the termination message
// file, are moved into the pod's folder. Every other path stays as it is.
func (s *sandbox) hostPath(c *corev1.Container, path string) string {
	if path == c.TerminationMessagePath {
		return s.messagePath(c)
	}
	host := path
	longestMatch := 0 // If mounts are nested, the innermost one applies.
	for _, mount := range c.VolumeMounts {
		rest, found := strings.CutPrefix(path, mount.MountPath)
		if found && (rest == "" || rest[0] == '/') && len(mount.MountPath) > longestMatch {
			host = s.path(volumesDir, mount.Name) + rest
			longestMatch = len(mount.MountPath)
		}
	}
	return host
}
