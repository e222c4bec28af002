package processgroup_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/local/processgroup"
)

const holderEnv = "REAPER_TEST_HOLDER"

func TestMain(m *testing.M) {
	if os.Getenv(holderEnv) == "" {
		m.Run()
	} else if err := runHolder(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runHolder starts one group of each kind on its own output, and closes the reaper when its input ends.
func runHolder() error {
	reaper, err := processgroup.NewReaper()
	if err != nil {
		return err
	}
	wrapped, err := reaper.WrapProgram("/bin/sh")
	if err != nil {
		return err
	}
	for _, shell := range []string{wrapped, "/bin/sh"} {
		group := exec.Command(shell, "-c", "sleep 3600 & echo up; wait") //nolint:noctx // The reaper ends it.
		group.Stdout, group.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setpgid: true}
		err = group.Start()
		if err == nil && shell != wrapped {
			_, err = reaper.Add(group.Process.Pid)
		}
		if err != nil {
			return err
		}
	}
	fmt.Println("tied")
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	return reaper.Close()
}

func TestNothingOutlivesTheHolder(t *testing.T) {
	signals := map[string]syscall.Signal{
		"cut":     0,
		"Ctrl-C":  syscall.SIGINT,
		"SIGTERM": syscall.SIGTERM,
		"SIGKILL": syscall.SIGKILL,
	}
	for name, signal := range signals {
		t.Run(name, func(t *testing.T) {
			g, temp := NewWithT(t), filepath.Join(t.TempDir(), "it's a $folder")
			g.Expect(os.Mkdir(temp, 0o700)).To(Succeed())
			holder := exec.CommandContext(t.Context(), os.Args[0])
			holder.Env = append(os.Environ(), holderEnv+"=yes", "TMPDIR="+temp)
			holder.Stderr, holder.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true}
			input, err := holder.StdinPipe()
			g.Expect(err).NotTo(HaveOccurred())
			output, err := holder.StdoutPipe()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(holder.Start()).To(Succeed())
			lines := bufio.NewScanner(output)
			var said []string
			for len(said) < 3 && lines.Scan() {
				said = append(said, lines.Text())
			}
			g.Expect(said).To(ConsistOf("up", "up", "tied"))

			g.Expect(syscall.Kill(-holder.Process.Pid, signal)).To(Succeed())
			g.Expect(input.Close()).To(Succeed())
			// The output reaches its end only when every process that has it open has exited.
			ended := make(chan bool, 1)
			go func() { ended <- !lines.Scan() }()
			g.Eventually(ended, "1m").Should(Receive(BeTrue()))
			if err := holder.Wait(); signal == 0 {
				g.Expect(err).NotTo(HaveOccurred())
			}
			g.Eventually(os.ReadDir, "1m").WithArguments(temp).Should(BeEmpty())
		})
	}
}

func TestRemovedGroupIsLeftAlone(t *testing.T) {
	g := NewWithT(t)
	reaper, err := processgroup.NewReaper()
	g.Expect(err).NotTo(HaveOccurred())
	var output strings.Builder
	echo := exec.CommandContext(t.Context(), "cat")
	echo.Stdout, echo.SysProcAttr = &output, &syscall.SysProcAttr{Setpgid: true}
	input, err := echo.StdinPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(echo.Start()).To(Succeed())
	remove, err := reaper.Add(echo.Process.Pid)
	g.Expect(err).NotTo(HaveOccurred())

	remove()
	g.Expect(reaper.Close()).To(Succeed())
	g.Expect(io.WriteString(input, "alive")).To(Equal(5))
	g.Expect(input.Close()).To(Succeed())
	g.Expect(echo.Wait()).To(Succeed())
	g.Expect(output.String()).To(Equal("alive"))

	_, err = reaper.Add(echo.Process.Pid)
	g.Expect(err).To(HaveOccurred(), "nothing can be added to a closed reaper")
}
