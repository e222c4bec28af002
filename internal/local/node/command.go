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

// command returns the command that runs a container as a process of this machine.
func (s *sandbox) command(c *corev1.Container, env environment) (*exec.Cmd, error) {
	command := &exec.Cmd{Args: s.commandLine(c, env), Env: s.processEnv(env), Dir: s.path(workDir)}
	if c.WorkingDir != "" {
		command.Dir = s.hostPath(c, c.WorkingDir)
		if info, err := os.Stat(command.Dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("local mode ignores images, and workingDir %s is not a folder on this machine",
				c.WorkingDir)
		}
	}
	program := command.Args[0]
	switch {
	case isInstaller(program):
		// This executable is far larger than the runner, so it installs a symlink to itself instead of a copy.
		command.Path = s.node.executable
		command.Args = append(command.Args, runner.LinkFlag)
	case isAgentProgram(program):
		command.Path = s.node.executable
	default:
		file, err := lookPath(program, cmp.Or(env["PATH"], os.Getenv("PATH")), command.Dir)
		if err != nil {
			return nil, fmt.Errorf("local mode ignores images, and %q %w", program, err)
		}
		command.Path = file
	}
	return command, nil
}

// commandLine returns a container's command and arguments, with $(NAME) expanded.
//
// It translates paths to this machine only in the words that Windlass itself wrote: the program, the arguments of the
// runner and the agent, and the script file at the end of the command. The other words are the user's, and stay as
// they are.
func (s *sandbox) commandLine(c *corev1.Container, env environment) []string {
	words := slices.Concat(c.Command, c.Args)
	ownWords := 1
	if path.Base(words[0]) == runner.Program || isInstaller(words[0]) {
		ownWords = slices.Index(words, "--") // The step's command follows.
		if ownWords < 0 {
			ownWords = len(words)
		}
	} else if isAgentProgram(words[0]) {
		ownWords = len(words)
	}
	for i, word := range words {
		words[i] = env.expand(word)
		host := s.hostPath(c, words[i])
		isScript := i == len(c.Command)-1 && isFile(host)
		if i < ownWords || isScript {
			words[i] = host
		}
	}
	return words
}

// isInstaller reports whether program is the runner in Windlass's image, which an init container runs to install it.
func isInstaller(program string) bool {
	return program == "/"+runner.Program || program == "/"+runner.CourierProgram
}

// isAgentProgram reports whether program is the agent in Windlass's image.
func isAgentProgram(program string) bool { return program == "/"+agent.Program }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// lookPath is like exec.LookPath, but uses a container's PATH and working folder. Its error is the end of a sentence
// that starts with the program's name.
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
