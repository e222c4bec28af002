package node

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/runner"
)

// command returns the process that stands for a container.
func (s *sandbox) command(c *corev1.Container, env environment) (*exec.Cmd, error) {
	command := &exec.Cmd{Args: s.words(c, env), Env: s.processEnv(env), Dir: s.path(workDir)}
	if c.WorkingDir != "" {
		command.Dir = s.hostPath(c, c.WorkingDir)
		if info, err := os.Stat(command.Dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("local mode ignores images, and workingDir %s is not a folder on this machine", c.WorkingDir)
		}
	}
	words := command.Args
	switch {
	case isInstaller(words[0]): // this executable is far larger than the runner, so it is not copied
		command.Path, command.Args = s.node.self, append(command.Args, runner.LinkFlag)
	case words[0] == "/"+agent.Program:
		command.Path = s.node.self
	default:
		var err error
		if command.Path, err = lookPath(words[0], cmp.Or(env["PATH"], os.Getenv("PATH")), command.Dir); err != nil {
			return nil, fmt.Errorf("local mode ignores images, and %q %w", words[0], err)
		}
	}
	return command, nil
}

// words returns a container's command line. Paths are mapped only where Windlass puts its own: the
// program, the runner's and the agent's arguments, and the script that ends the command. The rest is
// the user's text.
func (s *sandbox) words(c *corev1.Container, env environment) []string {
	words := slices.Concat(c.Command, c.Args)
	ours := 1
	if path.Base(words[0]) == runner.Program || isInstaller(words[0]) {
		ours = slices.Index(append(slices.Clip(words), "--"), "--")
	} else if words[0] == "/"+agent.Program {
		ours = len(words)
	}
	for i, word := range words {
		words[i] = env.expand(word)
		if host := s.hostPath(c, words[i]); i < ours || i == len(c.Command)-1 && isFile(host) {
			words[i] = host
		}
	}
	return words
}

func isInstaller(program string) bool {
	return program == "/"+runner.Program || program == "/"+runner.CourierProgram
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// lookPath is exec.LookPath with a container's PATH and working folder in place of this process's.
func lookPath(program, searchPath, workingDir string) (string, error) {
	absolute := func(file string) string {
		if filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(workingDir, file)
	}
	if strings.Contains(program, "/") {
		file, err := exec.LookPath(absolute(program))
		if err != nil {
			return "", errors.New("is not a program on this machine")
		}
		return file, nil
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if file, err := exec.LookPath(absolute(filepath.Join(dir, program))); err == nil {
			return file, nil
		}
	}
	return "", errors.New("is not in this machine's $PATH")
}
