package interpolate

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Language is the kind of interpreter that runs a string.
type Language int

const (
	// NotCode is for a string that no interpreter runs.
	NotCode Language = iota
	// Shell is for a string that a POSIX shell runs. quote() is safe only there.
	Shell
	// OtherCode is for a string that another interpreter runs, such as Python.
	OtherCode
)

var (
	shellName = regexp.MustCompile(`^(sh|ash|bash|dash|hush|ksh|mksh|zsh)$`)
	// codeOption matches `-c` alone or among other options, as in `-ec`.
	codeOption = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	// usualOptions matches only the common shell options, to tell a shell's `-euc` from another program's `-config`.
	usualOptions = regexp.MustCompile(`^-[ceilouvx]+$`)
	// optionWithValue matches the shell options that take the next word, as in `-euo pipefail`.
	optionWithValue = regexp.MustCompile(`^([-+][a-zA-Z]*[oO]|--rcfile|--init-file)$`)
	// interpreterOptionWithValue is the same for the other interpreters, as in `python -W ignore`.
	interpreterOptionWithValue = regexp.MustCompile(`^(-[WXr]|--require|--import)$`)
	// shellStarter matches the programs that pass the word after `-c` to a shell, wherever `-c` is in their arguments.
	shellStarter = regexp.MustCompile(`^(su|runuser|flock)$`)

	// interpreters lists the other interpreters, each with the option that is followed by code.
	interpreters = []struct{ name, option *regexp.Regexp }{
		{regexp.MustCompile(`^(python|pypy)[0-9.]*$`), regexp.MustCompile(`^-[a-zA-Z]*c$`)},
		{regexp.MustCompile(`^(perl|ruby)$`), regexp.MustCompile(`^-[a-zA-Z]*[eE]$`)},
		{regexp.MustCompile(`^(node|nodejs)$`), regexp.MustCompile(`^(-e|-p|-pe|--eval|--print)$`)},
		{regexp.MustCompile(`^(fish|csh|tcsh|pwsh)$`), regexp.MustCompile(`^(-c|-[cC]ommand)$`)},
	}
)

// ParseShebang returns the command in a script's `#!` line, or nil if there is none. Like Linux, it splits the line
// into the program and at most one argument.
func ParseShebang(script string) []string {
	firstLine, _, _ := strings.Cut(script, "\n")
	line, found := strings.CutPrefix(firstLine, "#!")
	line = strings.TrimSpace(line)
	if !found || line == "" {
		return nil
	}
	if space := strings.IndexAny(line, " \t"); space > 0 {
		return []string{line[:space], strings.TrimSpace(line[space:])}
	}
	return []string{line}
}

func isShell(word string) bool { return shellName.MatchString(path.Base(word)) }

// scriptLanguage returns the language of a container's script, going by its `#!` line or else by its command.
func scriptLanguage(container *v1alpha1.Container) Language {
	command := container.Command
	if shebang := ParseShebang(container.Script); shebang != nil {
		command = strings.Fields(strings.Join(shebang, " "))
	}
	if len(command) == 0 || slices.ContainsFunc(command, isShell) {
		return Shell
	}
	return OtherCode
}

// findCodeArguments returns the language of each word of a command line that is code, by the word's position.
//
// The interpreter does not have to come first, as in `timeout 5 sh -c CODE`. If the program is not known, because the
// image's entrypoint or an expression supplies it, it is assumed to be a shell.
func findCodeArguments(words []string) map[int]Language {
	code := map[int]Language{}
	mark := func(position int, language Language) {
		if position >= 0 && code[position] == NotCode {
			code[position] = language
		}
	}
	isCommandOption := func(word string) bool { return codeOption.MatchString(word) || word == "--command" }

	mark(findShellCode(words, 0, false), Shell) // The words may all be arguments of the image's entrypoint.
	for i, word := range words {
		if isShell(word) || i == 0 && expr.HasExpr(word) {
			mark(findShellCode(words, i+1, isShell(word)), Shell)
		}
		if shellStarter.MatchString(path.Base(word)) {
			if option := slices.IndexFunc(words[i:], isCommandOption); option > 0 {
				mark(i+option+1, Shell)
			}
		}
		for _, interpreter := range interpreters {
			if interpreter.name.MatchString(path.Base(word)) {
				mark(findOptionValue(words, i+1, interpreter.option), OtherCode)
			}
		}
	}
	return code
}

// findShellCode reads a shell's options, which begin at start. If `-c` is among them, it returns the position of the
// first word after them, and otherwise -1. isKnownShell is false if the program is only assumed to be a shell.
func findShellCode(words []string, start int, isKnownShell bool) int {
	takesCode := false
	for i := start; i < len(words); i++ {
		word := words[i]
		hasOptionPrefix := strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+")
		if !hasOptionPrefix || strings.ContainsAny(word, " \n$") {
			if takesCode {
				return i
			}
			return -1
		}
		if codeOption.MatchString(word) && (isKnownShell || usualOptions.MatchString(word)) {
			takesCode = true
		}
		if optionWithValue.MatchString(word) {
			i++
		}
	}
	return -1
}

// findOptionValue reads an interpreter's options, which begin at start. It returns the position of the word after the
// one that matches option, or -1.
func findOptionValue(words []string, start int, option *regexp.Regexp) int {
	for i := start; i < len(words) && strings.HasPrefix(words[i], "-"); i++ {
		if option.MatchString(words[i]) {
			return i + 1
		}
		if interpreterOptionWithValue.MatchString(words[i]) && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			i++
		}
	}
	return -1
}
