// Package console keeps a picture current at the foot of a terminal, while lines scroll by above it.
package console

import (
	"io"
	"strings"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

const (
	pace    = 200 * time.Millisecond
	backlog = 1024
)

// DrawFunc returns the picture for so many columns, in at most so many lines.
type DrawFunc func(width, height int) []string

// Screen is a picture that is being shown. It reads no keys, so Ctrl-C is a signal as ever.
type Screen struct {
	program       *tea.Program
	width, height atomic.Int64
	lines         chan string
	fed, ended    chan struct{}
}

// ShowScreen begins to draw on a terminal.
func ShowScreen(terminal io.Writer, draw DrawFunc) *Screen {
	s := &Screen{lines: make(chan string, backlog), fed: make(chan struct{}), ended: make(chan struct{})}
	sized := make(chan struct{})
	s.program = tea.NewProgram(&model{screen: s, sized: sized}, tea.WithOutput(terminal), tea.WithInput(nil), tea.WithoutSignalHandler())
	go func() {
		defer close(s.ended)
		_, _ = s.program.Run() // a terminal that has gone cannot be told
	}()
	go func() {
		defer close(s.fed)
		select {
		case <-sized:
		case <-s.ended:
		}
		s.feed(draw)
	}()
	return s
}

// Write puts whole lines above the picture.
func (s *Screen) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		s.lines <- strings.TrimSuffix(line, "\n")
	}
	return len(text), nil
}

// Close writes the last lines, and takes the picture away. Nothing may be written afterwards.
func (s *Screen) Close() {
	close(s.lines)
	<-s.fed
	s.program.Send(picture(""))
	s.program.Quit()
	<-s.ended
}

func (s *Screen) feed(draw DrawFunc) {
	tick := time.NewTicker(pace)
	defer tick.Stop()
	drawn := 0
	redraw := func() {
		// The rest of the terminal is for the lines.
		lines := draw(int(s.width.Load()), max(1, int(s.height.Load())*2/3))
		drawn = len(lines)
		s.program.Send(picture(strings.Join(lines, "\n")))
	}
	for redraw(); ; {
		select {
		case <-tick.C:
			redraw()
		case line, open := <-s.lines:
			if !open {
				return
			}
			batch := []string{line}
			for range len(s.lines) {
				batch = append(batch, <-s.lines)
			}
			s.print(batch, max(1, int(s.height.Load())-drawn-1))
		}
	}
}

// print hands over at most room rows at a time, since more would push the picture off the screen.
func (s *Screen) print(lines []string, room int) {
	width := max(1, int(s.width.Load()))
	var (
		batch []string
		rows  int
	)
	add := func(line string) {
		height := max(1, (ansi.StringWidth(line)+width-1)/width)
		if rows+height > room && batch != nil {
			s.program.Println(strings.Join(batch, "\n"))
			batch, rows = nil, 0
		}
		batch, rows = append(batch, line), rows+height
	}
	for _, line := range lines {
		// A tab has no width that could be counted. A line is left whole if it can be, so that it can be copied.
		if line = strings.ReplaceAll(line, "\t", "    "); ansi.StringWidth(line) <= room*width {
			add(line)
			continue
		}
		for part := range strings.SplitSeq(ansi.Hardwrap(line, width, true), "\n") {
			add(part)
		}
	}
	s.program.Println(strings.Join(batch, "\n"))
}

type picture string

type model struct {
	screen *Screen
	shown  picture
	// sized is closed once the terminal's size is known.
	sized chan struct{}
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case picture:
		m.shown = message
	case tea.WindowSizeMsg:
		m.screen.width.Store(int64(message.Width))
		if m.screen.height.Store(int64(message.Height)); m.sized != nil {
			close(m.sized)
			m.sized = nil
		}
	}
	return m, nil
}

func (m *model) View() tea.View {
	view := tea.NewView(string(m.shown))
	view.DisableBracketedPasteMode = true
	return view
}
