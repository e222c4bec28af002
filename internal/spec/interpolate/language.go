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
	// NotCode is not run at all.
	NotCode Language = iota
	// Shell is run by a POSIX shell, for which quote() is safe.
	Shell
	// OtherCode is run by some other interpreter.
	OtherCode
)

var (
	shellName = regexp.MustCompile(`^(sh|ash|bash|dash|hush|ksh|mksh|zsh)$`)
	// codeOption matches `-c` alone or among other options, as in `-ec`.
	codeOption = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	// usualOptions tells a shell's `-euc` from another program's `-config`.
	usualOptions = regexp.MustCompile(`^-[ceilouvx]+$`)
	// optionWithValue matches the shell options that take the next word, as in `-euo pipefail`.
	optionWithValue = regexp.MustCompile(`^([-+][a-zA-Z]*[oO]|--rcfile|--init-file)$`)
	// interpreterOptionWithValue is the same for the other interpreters, as in `python -W ignore`.
	interpreterOptionWithValue = regexp.MustCompile(`^(-[WXr]|--require|--import)$`)
	// shellStarter matches the programs that hand the word after `-c` to a shell, wherever that stands.
	shellStarter = regexp.MustCompile(`^(su|runuser|flock)$`)

	// interpreters pairs other programs with their option that takes code.
	interpreters = []struct{ name, option *regexp.Regexp }{
		{regexp.MustCompile(`^(python|pypy)[0-9.]*$`), regexp.MustCompile(`^-[a-zA-Z]*c$`)},
		{regexp.MustCompile(`^(perl|ruby)$`), regexp.MustCompile(`^-[a-zA-Z]*[eE]$`)},
		{regexp.MustCompile(`^(node|nodejs)$`), regexp.MustCompile(`^(-e|-p|-pe|--eval|--print)$`)},
		{regexp.MustCompile(`^(fish|csh|tcsh|pwsh)$`), regexp.MustCompile(`^(-c|-[cC]ommand)$`)},
	}
)

// ParseShebang returns the command in a script's `#!` line, split as Linux splits it: the program, and
// the rest of the line as one argument.
func ParseShebang(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, found := strings.CutPrefix(line, "#!")
	if line = strings.TrimSpace(line); !found || line == "" {
		return nil
	}
	if space := strings.IndexAny(line, " \t"); space > 0 {
		return []string{line[:space], strings.TrimSpace(line[space:])}
	}
	return []string{line}
}

func isShell(word string) bool { return shellName.MatchString(path.Base(word)) }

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

// findCodeArguments finds the words of a command line that an interpreter runs. The interpreter may
// stand anywhere, as in `timeout 5 sh -c CODE`. Where the program is not known, because the image's
// entrypoint or an expression supplies it, it is taken for a shell.
func findCodeArguments(words []string) map[int]Language {
	code := map[int]Language{}
	mark := func(position int, language Language) {
		if position >= 0 && code[position] == NotCode {
			code[position] = language
		}
	}
	mark(findShellCode(words, 0, false), Shell)
	for i, word := range words {
		if isShell(word) || i == 0 && expr.HasExpr(word) {
			mark(findShellCode(words, i+1, isShell(word)), Shell)
		}
		if shellStarter.MatchString(path.Base(word)) {
			if option := slices.IndexFunc(words[i:], func(w string) bool { return codeOption.MatchString(w) || w == "--command" }); option > 0 {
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

// findShellCode returns the position of the first operand after a shell's options, if `-c` is one of them.
// certain is false if the program is only taken for a shell.
func findShellCode(words []string, from int, certain bool) int {
	takesCode := false
	for i := from; i < len(words); i++ {
		word := words[i]
		if !strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "+") || strings.ContainsAny(word, " \n$") {
			if takesCode {
				return i
			}
			return -1
		}
		takesCode = takesCode || codeOption.MatchString(word) && (certain || usualOptions.MatchString(word))
		if optionWithValue.MatchString(word) {
			i++
		}
	}
	return -1
}

// findOptionValue returns the position after option, if that is among the leading options.
func findOptionValue(words []string, from int, option *regexp.Regexp) int {
	for i := from; i < len(words) && strings.HasPrefix(words[i], "-"); i++ {
		if option.MatchString(words[i]) {
			return i + 1
		}
		if interpreterOptionWithValue.MatchString(words[i]) && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			i++
		}
	}
	return -1
}
