// Package console decides how the CLI's lines look. They are the same on a terminal and in a pipe,
// but for colour, and the text in them cannot command the terminal.
package console

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"k8s.io/cli-runtime/pkg/printers"
)

// Colour is an ANSI graphic rendition.
type Colour string

// The colours.
const (
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
	Cyan   Colour = "36"
)

// Console writes whole lines, from any goroutine.
type Console struct {
	mutex    sync.Mutex
	out      io.Writer
	coloured bool
}

// New returns a console that uses colour if out is a terminal and NO_COLOR is not set.
func New(out io.Writer) *Console {
	return &Console{out: out, coloured: printers.AllowsColorOutput(out)}
}

// Write passes on lines that are formatted elsewhere.
func (c *Console) Write(lines []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.out.Write(lines)
}

func (c *Console) line(text string) {
	_, _ = io.WriteString(c, text+"\n") // there is nowhere to report it
}

// Printf writes one line.
func (c *Console) Printf(format string, args ...any) {
	c.line(Escape(fmt.Sprintf(format, args...), ""))
}

// Warn writes a warning.
func (c *Console) Warn(text string) { c.line(c.paint(Yellow, "warning:") + " " + Escape(text, "")) }

// Error writes an error.
func (c *Console) Error(text string) { c.line(c.paint(Red, "error:") + " " + Escape(text, "")) }

// Status writes a line of progress. The detail follows the word directly.
func (c *Console) Status(subject string, colour Colour, word, detail string) {
	c.line(Escape(subject, "") + " " + c.paint(colour, Escape(word, "")) + Escape(detail, ""))
}

// Log writes a line of a step's log as the step wrote it, as kubectl does.
func (c *Console) Log(subject, text string) {
	c.line(c.paint(Faint, Escape(subject, "")+" |") + " " + text)
}

func (c *Console) paint(colour Colour, text string) string {
	if !c.coloured {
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
