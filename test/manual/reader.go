package manual

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Reader follows a page: it saves the files that the page shows, runs its commands, and checks what they print.
type Reader struct {
	// Dir is the folder in which the files are saved and the commands run.
	Dir string
	// Script turns a command of the page into the shell script that is run for it. This is where a test puts the
	// programs on the PATH, and points them at its own cluster and namespace.
	Script func(command string) string
}

// Follow runs the commands in one section of a page, which is named by its second-level heading. It also saves the
// files of all other sections, in order, so that a section can build on the files of those before it.
func (r Reader) Follow(ctx context.Context, page Page, section string) error {
	hasRunCommands := false
	for _, block := range page.Blocks {
		var err error
		if block.Language == "console" && block.Section == section {
			hasRunCommands = true
			err = r.runCommands(ctx, block)
		} else {
			err = r.saveFile(block)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", page.Path, block.Line, err)
		}
	}
	if !hasRunCommands {
		return fmt.Errorf("%s has no commands under the heading %q", page.Path, section)
	}
	return nil
}

// saveFile writes or extends the file that a block shows, if it shows one.
func (r Reader) saveFile(block Block) error {
	name, isContinued := block.File()
	if name == "" {
		return nil
	}
	path := filepath.Join(r.Dir, name)
	text := block.Text
	if isContinued {
		earlierText, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("continuing %s: %w", name, err)
		}
		text = string(earlierText) + text
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return fmt.Errorf("saving %s: %w", name, err)
	}
	return nil
}

func (r Reader) runCommands(ctx context.Context, block Block) error {
	commands, err := parseCommands(block.Text)
	if err != nil {
		return err
	}
	for _, command := range commands {
		shell := exec.CommandContext(ctx, "sh", "-c", r.Script(command.text))
		shell.Dir = r.Dir
		output, err := shell.CombinedOutput()
		if _, hasExited := errors.AsType[*exec.ExitError](err); err != nil && !hasExited {
			return fmt.Errorf("running `%s`: %w", command.text, err)
		}
		if err := command.check(shell.ProcessState.ExitCode(), string(output)); err != nil {
			return fmt.Errorf("`%s` %w\nIts output was:\n%s", command.text, err, output)
		}
	}
	return nil
}

// command is one command of a console block, with what the page says that it does.
type command struct {
	text       string
	shownLines []string
	exitCode   int
}

func parseCommands(console string) ([]command, error) {
	var commands []command
	// The shell joins a line that ends in a backslash to the next one.
	console = strings.ReplaceAll(console, "\\\n", "")
	for _, entry := range strings.Split("\n"+console, "\n$ ")[1:] {
		text, shown, _ := strings.Cut(entry, "\n")
		if text != "echo $?" || len(commands) == 0 {
			commands = append(commands, command{text: text, shownLines: normalizeLines(shown)})
			continue
		}
		exitCode, err := strconv.Atoi(strings.TrimSpace(shown))
		if err != nil {
			return nil, fmt.Errorf("reading the exit code after `echo $?`: %w", err)
		}
		commands[len(commands)-1].exitCode = exitCode
	}
	return commands, nil
}

// check requires the exit code, and every line that the page shows. The lines may come in any order, because stages
// that run in parallel print in any order. In a line, "..." stands for any text.
func (c command) check(exitCode int, output string) error {
	if exitCode != c.exitCode {
		return fmt.Errorf("exited with %d instead of %d", exitCode, c.exitCode)
	}
	printedLines := normalizeLines(output)
	for _, line := range c.shownLines {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*")
		if !slices.ContainsFunc(printedLines, regexp.MustCompile("^"+pattern+"$").MatchString) {
			return fmt.Errorf("did not print the line %q", line)
		}
	}
	return nil
}

var (
	duration = regexp.MustCompile(`\b(under )?(\d+m ?)?[\d.]+m?s\b`)
	// nameSuffix matches what Kubernetes adds to a generateName: five characters, none of them a vowel.
	nameSuffix = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{5}\b`)
)

// normalizeLines returns the lines that are not blank, without the parts that differ from run to run: durations,
// generated names and the widths of columns.
func normalizeLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = nameSuffix.ReplaceAllString(line, "-SUFFIX")
		line = duration.ReplaceAllString(line, "DURATION")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}
