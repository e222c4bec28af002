package cli_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestATerminalGetsALiveTree(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		width uint16
		env   string
	}{"wide": {120, "NO_COLOUR=wrong"}, "narrow and without colour": {40, "NO_COLOR=1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, box := NewWithT(t), newSandbox(t)
			const spec = `{stages: [
  {name: many, forEach: "${{ range(1200) }}", sleep: 0s},
  {name: talk, container: {image: x, script: 'printf "\033]0;title\007said\n"'}},
  {name: ask, needs: [many, talk], approval: {}}]}`
			command := prepare(t, inline("name: r", spec), append([]string{"run", "-"}, box.flags...)...)
			keyboard, terminal, err := pty.Open()
			g.Expect(err).NotTo(HaveOccurred())
			defer keyboard.Close()
			g.Expect(pty.Setsize(keyboard, &pty.Winsize{Cols: c.width, Rows: 24})).To(Succeed())
			command.Stderr, command.Env = terminal, append(os.Environ(), "TERM=xterm-256color", c.env)
			g.Expect(command.Start()).To(Succeed())
			g.Expect(terminal.Close()).To(Succeed())
			screen, drawn := gbytes.NewBuffer(), make(chan struct{})
			go func() {
				defer close(drawn)
				_, _ = io.Copy(screen, keyboard) // it ends with an error, when the command does
			}()

			g.Eventually(screen).Should(gbytes.Say("◆"))
			g.Expect(box.do(t, "approve", "r")).To(says(0))
			g.Expect(command.Wait()).To(Succeed())
			<-drawn
			all := string(screen.Contents())
			g.Expect(all).To(And(ContainSubstring(`\x1b]0;title\asaid`), Not(ContainSubstring("[many] "))))
			g.Expect(strings.Contains(all, "\x1b[32m")).To(Equal(c.env != "NO_COLOR=1"))
			plain := ansi.Strip(all)
			last := strings.Split(strings.TrimSpace(plain[strings.LastIndex(plain, "✓ r"):]), "\r\n")
			g.Expect(last).To(HaveExactElements(
				ContainSubstring("3/3"),
				MatchRegexp("^├ ✓ many .*█ 1,200/1,200"),
				HavePrefix("├ ✓ talk"),
				HavePrefix("└ ✓ ask"),
			))
			g.Expect(last).To(HaveEach(WithTransform(ansi.StringWidth, BeNumerically("<=", c.width))))
		})
	}
}
