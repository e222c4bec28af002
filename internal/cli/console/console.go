// Package console decides how the CLI's lines look. They are the same on a terminal and in a pipe,
// but for colour, and the text in them cannot command the terminal.
package console

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"

	"windlass.dev/windlass/api/v1alpha1"
)

// Colour is an ANSI graphic rendition.
type Colour string

// The colours.
const (
	Bold   Colour = "1"
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

var colours = map[v1alpha1.Phase]Colour{
	v1alpha1.PhasePending: Yellow, v1alpha1.PhaseRunning: Cyan, v1alpha1.PhaseWaiting: Yellow, v1alpha1.PhaseSucceeded: Green,
	v1alpha1.PhaseFailed: Red, v1alpha1.PhaseError: Red, v1alpha1.PhaseCancelled: Yellow,
}

// ColourOf returns a phase's colour.
func ColourOf(phase v1alpha1.Phase) Colour { return cmp.Or(colours[phase], Faint) }

// Console writes whole lines, from any goroutine.
type Console struct {
	mutex              sync.Mutex
	out                io.Writer
	coloured, terminal bool
	failure            error
}

// New returns a console that uses colour if out is a terminal and NO_COLOR is not set.
func New(out io.Writer) *Console {
	return &Console{out: out, coloured: printers.AllowsColorOutput(out), terminal: printers.IsTerminal(out)}
}

// CanRedraw reports whether the console is a terminal on which a picture can be kept current.
func (c *Console) CanRedraw() bool {
	width, height := c.Size()
	return width > 0 && height > 0 && os.Getenv("TERM") != "dumb"
}

// Size returns the terminal's columns and rows, or zeros if the console is none.
func (c *Console) Size() (width, height int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if file, ok := c.out.(*os.File); ok {
		width, height, _ = term.GetSize(int(file.Fd()))
	}
	return max(0, width), max(0, height)
}

// Lines writes lines in which users' text has been escaped.
func (c *Console) Lines(lines []string) {
	for _, line := range lines {
		c.line(line)
	}
}

// Redirect sends the lines elsewhere, until restore is called.
func (c *Console) Redirect(to io.Writer) (restore func()) {
	swap := func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.out, to = to, c.out
	}
	swap()
	return swap
}

// Write passes on lines that are formatted elsewhere.
func (c *Console) Write(lines []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	written, err := c.out.Write(lines)
	c.failure = cmp.Or(c.failure, err)
	return written, err
}

// Err returns the first failure to write.
func (c *Console) Err() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.failure
}

func (c *Console) line(text string) {
	_, _ = io.WriteString(c, text+"\n") // Err tells
}

// Printf writes one line.
func (c *Console) Printf(format string, args ...any) {
	c.line(Escape(fmt.Sprintf(format, args...), ""))
}

// Warn writes a warning.
func (c *Console) Warn(text string) { c.line(c.Paint(Yellow, "warning:") + " " + Escape(text, "")) }

// Error writes an error.
func (c *Console) Error(text string) { c.line(c.Paint(Red, "error:") + " " + Escape(text, "")) }

// Status writes a line of progress. The detail follows the word directly.
func (c *Console) Status(subject string, colour Colour, word, detail string) {
	if subject != "" {
		subject += " "
	}
	c.line(Escape(subject, "") + c.Paint(colour, Escape(word, "")) + Escape(detail, ""))
}

// rendition matches the sequences that only set a colour or a style.
var rendition = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Log writes a line of a step's log, after its subject if it has one. A pipe gets the line as the step
// wrote it. A terminal gets its colours, and no other control.
func (c *Console) Log(subject, text string) {
	if c.terminal {
		text = c.tame(strings.TrimSuffix(text, "\r"))
	}
	if subject != "" {
		text = c.Paint(Faint, Escape(subject, "")+" |") + " " + text
	}
	c.line(text)
}

func (c *Console) tame(text string) string {
	// What a progress meter has written over is not seen.
	text = strings.ToValidUTF8(text[strings.LastIndex(text, "\r")+1:], "\uFFFD")
	var tamed strings.Builder
	styles := rendition.FindAllString(text, -1)
	for i, plain := range rendition.Split(text, -1) {
		if tamed.WriteString(Escape(plain, "\t")); c.coloured && i < len(styles) {
			tamed.WriteString(styles[i])
		}
	}
	if c.coloured && styles != nil {
		tamed.WriteString("\x1b[0m")
	}
	return tamed.String()
}

// Duration writes a length of time as exactly as a person cares for.
func Duration(took time.Duration) string {
	if took < time.Second {
		return took.Round(time.Millisecond).String()
	}
	return took.Round(time.Second / 10).String()
}

// Paint colours text, if the console has colour.
func (c *Console) Paint(colour Colour, text string) string {
	if !c.coloured || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// Escape spells out the control characters in text, but for those in keep.
func Escape(text, keep string) string {
	var escaped strings.Builder
	for _, char := range text {
		if unicode.In(char, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune(keep, char) {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		} else {
			escaped.WriteRune(char)
		}
	}
	return escaped.String()
}
