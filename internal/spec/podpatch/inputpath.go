package podpatch

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// sharedFolderPattern matches a path that starts with one of the folders that Windlass provides.
var sharedFolderPattern = regexp.MustCompile(`^\$(INPUTS|OUTPUTS|WORKSPACE)(/|$)`)

// CheckInputPath validates an input's `path`, which is where the container finds the input.
func CheckInputPath(text string) error {
	cleaned := path.Clean(text)
	switch {
	case strings.ContainsRune(text, 0):
		return errors.New("a path cannot hold a NUL character")
	case sharedFolderPattern.MatchString(cleaned):
		return nil
	case !path.IsAbs(cleaned) || cleaned == "/":
		return fmt.Errorf("%.80q is not a place for an input: give an absolute path other than /, "+
			"or one in $INPUTS or $OUTPUTS (steps also have $WORKSPACE)", text)
	case IsReservedPath(cleaned):
		return fmt.Errorf("%s is reserved for Windlass: choose another path", ReservedDir)
	}
	return nil
}

// CheckSubPath validates an input's `subPath`, which selects a part of an artifact.
func CheckSubPath(text string) error {
	if text != "" && !filepath.IsLocal(text) {
		return fmt.Errorf("%.80q is not within the artifact: give a relative path that does not climb out", text)
	}
	return nil
}
