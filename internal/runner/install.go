package runner

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// install puts a program into the work folder as the runner, with folders that any user can write.
func (s *Session) install(program string, link bool) error {
	for _, name := range []string{InputsDir, OutputsDir, MountsDir, scratchDir} {
		if err := makeShared(filepath.Join(s.workDir, name), true); err != nil {
			return err
		}
	}
	installed := filepath.Join(s.workDir, Program)
	if link {
		self, err := os.Executable()
		return errors.Join(err, os.Symlink(self, installed))
	}
	source, err := os.Open(program)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(installed)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chmod(installed, 0o755))
}

// makeShared makes an empty folder or file that is open to whichever user the step has.
func makeShared(path string, folder bool) error {
	if folder {
		return errors.Join(os.MkdirAll(path, 0o777), os.Chmod(path, 0o777))
	}
	return errors.Join(os.WriteFile(path, nil, 0o777), os.Chmod(path, 0o777))
}
