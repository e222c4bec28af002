package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// allCommands returns a command and its subcommands, at any depth.
func allCommands(command *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{command}
	for _, subcommand := range command.Commands() {
		commands = append(commands, allCommands(subcommand)...)
	}
	return commands
}

func newRootCommand() *cobra.Command { return (&app{program: "windlass"}).rootCommand() }

func TestHelpDescribesEveryCommandAndFlag(t *testing.T) {
	const maxHelpWidth = 100
	for _, command := range allCommands(newRootCommand()) {
		t.Run(command.CommandPath(), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(command.Short).NotTo(BeEmpty())
			if command.GroupID != "" {
				g.Expect(command.Long).NotTo(BeEmpty())
				g.Expect(command.Example).NotTo(BeEmpty())
			}
			for line := range strings.SplitSeq(command.Long+"\n"+command.Example, "\n") {
				g.Expect(len(line)).To(BeNumerically("<=", maxHelpWidth), line)
			}
			command.Flags().VisitAll(func(flag *pflag.Flag) {
				g.Expect(flag.Hidden || flag.Usage != "").To(BeTrue(), "--%s has no usage", flag.Name)
			})
		})
	}
}

func TestTheExamplesInHelpAreValidCommandLines(t *testing.T) {
	for _, documented := range allCommands(newRootCommand()) {
		for line := range strings.SplitSeq(documented.Example, "\n") {
			example, isCommand := strings.CutPrefix(line, "  windlass ")
			if !isCommand {
				continue
			}
			t.Run(example, func(t *testing.T) {
				g := NewWithT(t)
				beforePipe, _, _ := strings.Cut(example, " | ")
				beforeRedirect, _, _ := strings.Cut(beforePipe, " >")
				words := strings.Fields(strings.ReplaceAll(beforeRedirect, `"not on a Friday"`, "message"))

				command, args, err := newRootCommand().Find(words)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(command.ParseFlags(args)).To(Succeed())
				g.Expect(command.ValidateArgs(command.Flags().Args())).To(Succeed())
			})
		}
	}
}
