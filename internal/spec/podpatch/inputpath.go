package podpatch

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var inSharedFolder = regexp.MustCompile(`^\$(INPUTS|OUTPUTS|WORKSPACE)(/|$)`)

// CheckInputPath checks where an input is to be put.
func CheckInputPath(text string) error {
	switch cleaned := path.Clean(text); {
	case strings.ContainsRune(text, 0):
		return errors.New("a path cannot hold a NUL character")
	case inSharedFolder.MatchString(cleaned):
		return nil
	case !path.IsAbs(cleaned) || cleaned == "/":
		return fmt.Errorf("%.80q is not a place for an input: give an absolute path other than /, or one in $INPUTS, $OUTPUTS or $WORKSPACE", text)
	case IsReservedPath(cleaned):
		return fmt.Errorf("%s is reserved for Windlass: choose another path", ReservedDir)
	}
	return nil
}

// CheckSubPath checks the part of an artifact that an input takes.
func CheckSubPath(text string) error {
	if text != "" && !filepath.IsLocal(text) {
		return fmt.Errorf("%.80q is not within the artifact: give a relative path that does not climb out", text)
	}
	return nil
}
