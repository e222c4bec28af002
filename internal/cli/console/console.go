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

// Colour is the ANSI code of a colour or a text style.
type Colour string

// The colours and styles that the CLI uses.
const (
	Bold   Colour = "1"
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

// resetStyle is the ANSI sequence that ends all colours and styles.
const resetStyle = "\x1b[0m"

// styleSequence matches the ANSI sequences that only set a colour or a style.
var styleSequence = regexp.MustCompile("\x1b\\[[0-9;]*m")

var phaseColours = map[v1alpha1.Phase]Colour{
	v1alpha1.PhasePending:   Yellow,
	v1alpha1.PhaseRunning:   Cyan,
	v1alpha1.PhaseWaiting:   Yellow,
	v1alpha1.PhaseSucceeded: Green,
	v1alpha1.PhaseFailed:    Red,
	v1alpha1.PhaseError:     Red,
	v1alpha1.PhaseCancelled: Yellow,
}

// ColourOf returns the colour in which a phase is shown.
func ColourOf(phase v1alpha1.Phase) Colour { return cmp.Or(phaseColours[phase], Faint) }

// Console writes whole lines to one stream. It is safe for concurrent use. Its methods do not return write errors:
// call Err at the end.
type Console struct {
	useColour  bool
	isTerminal bool

	mutex    sync.Mutex
	out      io.Writer
	firstErr error
}

// New returns a console that writes to out. It uses colour if out is a terminal and NO_COLOR is not set.
func New(out io.Writer) *Console {
	return &Console{out: out, useColour: printers.AllowsColorOutput(out), isTerminal: printers.IsTerminal(out)}
}

// CanRedraw reports whether the console is a terminal that can show a Screen.
func (c *Console) CanRedraw() bool {
	width, height := c.Size()
	return width > 0 && height > 0 && os.Getenv("TERM") != "dumb"
}

// Size returns the terminal's columns and rows, or zeros if the console is not a terminal.
func (c *Console) Size() (width, height int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if file, ok := c.out.(*os.File); ok {
		width, height, _ = term.GetSize(int(file.Fd()))
	}
	return max(0, width), max(0, height)
}

// Redirect sends the console's output to another writer, until restore is called.
func (c *Console) Redirect(to io.Writer) (restore func()) {
	original := c.swapOutput(to)
	return func() { c.swapOutput(original) }
}

func (c *Console) swapOutput(out io.Writer) (previous io.Writer) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	previous = c.out
	c.out = out
	return previous
}

// Write implements io.Writer. It escapes nothing, and the caller must write whole lines.
func (c *Console) Write(lines []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	written, err := c.out.Write(lines)
	c.firstErr = cmp.Or(c.firstErr, err)
	return written, err
}

// Err returns the error of the first write that failed.
func (c *Console) Err() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.firstErr
}

func (c *Console) writeLine(text string) {
	_, _ = io.WriteString(c, text+"\n") // Err reports a failure.
}

// Lines writes lines as they are. The caller must have escaped any text that comes from users.
func (c *Console) Lines(lines []string) {
	for _, line := range lines {
		c.writeLine(line)
	}
}

// Printf writes one line, and adds the newline.
func (c *Console) Printf(format string, args ...any) {
	c.writeLine(Escape(fmt.Sprintf(format, args...), ""))
}

// Warn writes a line that begins with "warning:".
func (c *Console) Warn(text string) {
	c.writeLine(c.Paint(Yellow, "warning:") + " " + Escape(text, ""))
}

// Error writes a line that begins with "error:".
func (c *Console) Error(text string) {
	c.writeLine(c.Paint(Red, "error:") + " " + Escape(text, ""))
}

// Status writes a line such as "[build] Failed in 2s: exit code 1", where only the word "Failed" is coloured. No space
// is put between the word and the detail.
func (c *Console) Status(subject string, colour Colour, word, detail string) {
	if subject != "" {
		subject += " "
	}
	c.writeLine(Escape(subject, "") + c.Paint(colour, Escape(word, "")) + Escape(detail, ""))
}

// Log writes one line of a step's log, after the prefix if that is not empty. A pipe gets the line exactly as the step
// wrote it. A terminal gets the step's colours, but no other control sequences.
func (c *Console) Log(prefix, text string) {
	if c.isTerminal {
		text = c.sanitizeLogLine(strings.TrimSuffix(text, "\r"))
	}
	if prefix != "" {
		text = c.Paint(Faint, Escape(prefix, "")+" |") + " " + text
	}
	c.writeLine(text)
}

func (c *Console) sanitizeLogLine(text string) string {
	// A progress meter overwrites its line with carriage returns. Keep only its last state.
	text = text[strings.LastIndex(text, "\r")+1:]
	text = strings.ToValidUTF8(text, "\uFFFD")
	var sanitized strings.Builder
	styles := styleSequence.FindAllString(text, -1)
	for i, plainText := range styleSequence.Split(text, -1) {
		sanitized.WriteString(Escape(plainText, "\t"))
		if c.useColour && i < len(styles) {
			sanitized.WriteString(styles[i])
		}
	}
	if c.useColour && styles != nil {
		sanitized.WriteString(resetStyle)
	}
	return sanitized.String()
}

// Paint returns text in a colour, or unchanged if the console does not use colour.
func (c *Console) Paint(colour Colour, text string) string {
	if !c.useColour || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + resetStyle
}

// Duration formats a duration for people: in milliseconds below a second, and otherwise to a tenth of a second.
func Duration(duration time.Duration) string {
	if duration < time.Second {
		return duration.Round(time.Millisecond).String()
	}
	return duration.Round(time.Second / 10).String()
}

// Escape replaces each control character in text by a visible form such as \x1b, unless the character is in keep.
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
