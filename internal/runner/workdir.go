package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A container runtime makes a missing working folder as root, before the runner starts. A step of another
// user could then write no input into that folder. So the pod leaves a workingDir that lies among the
// inputs to the runner (see Job.Dir), and the runner repairs one that the image names.

// enter makes the command's working folder, unless an input has brought it, and changes to it.
func enter(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("making workingDir: %w", err)
	}
	if err := os.Chdir(dir); err != nil {
		return fmt.Errorf("entering workingDir: %w", err)
	}
	return nil
}

// reclaimWorkingFolder replaces the current folder with one of the step's user, if it is empty, cannot
// be written, and lies within or around one of the placements, which are NAME=PATH.
func reclaimWorkingFolder(placements []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("finding the working folder: %w", err)
	}
	overlaps := slices.ContainsFunc(placements, func(placement string) bool {
		_, path, _ := strings.Cut(placement, "=")
		return contains(dir, expand(path)) || contains(expand(path), dir)
	})
	if !overlaps || unix.Access(dir, unix.W_OK) == nil {
		return nil
	}
	removed := unix.Rmdir(dir) == nil
	if !removed { // It has content, or the user may not change its parent either.
		return nil
	}
	return enter(dir)
}

// contains reports whether a path is a folder or lies within it.
func contains(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}
