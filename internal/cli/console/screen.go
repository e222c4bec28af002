package console

import (
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

const (
	redrawInterval = 200 * time.Millisecond
	// maxQueuedLines is how many lines may wait for the terminal before Write blocks.
	maxQueuedLines = 1024
)

// DrawFunc returns the lines of a frame. They must fit in the given number of columns and rows.
type DrawFunc func(width, height int) []string

// Screen redraws a frame at the bottom of a terminal several times a second. Lines that are written to it scroll by
// above the frame. It does not read the keyboard, so Ctrl-C still sends a signal.
type Screen struct {
	program       *tea.Program
	width, height atomic.Int64
	queuedLines   chan string
	// updatesDone is closed when sendUpdates has returned, and programDone when the program has.
	updatesDone, programDone chan struct{}
}

// ShowScreen starts to draw on a terminal. The caller must call Close.
func ShowScreen(terminal io.Writer, draw DrawFunc) *Screen {
	screen := &Screen{
		queuedLines: make(chan string, maxQueuedLines),
		updatesDone: make(chan struct{}),
		programDone: make(chan struct{}),
	}
	sizeKnown := make(chan struct{})
	model := &screenModel{screen: screen, onSize: sync.OnceFunc(func() { close(sizeKnown) })}
	screen.program = tea.NewProgram(model, tea.WithOutput(terminal), tea.WithInput(nil), tea.WithoutSignalHandler())
	go func() {
		defer close(screen.programDone)
		_, _ = screen.program.Run() // If the terminal has gone, there is nowhere to report it.
	}()
	go func() {
		defer close(screen.updatesDone)
		select {
		case <-sizeKnown:
		case <-screen.programDone:
		}
		screen.sendUpdates(draw)
	}()
	return screen
}

// Write prints whole lines above the frame.
func (s *Screen) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		s.queuedLines <- strings.TrimSuffix(line, "\n")
	}
	return len(text), nil
}

// Close prints the remaining lines and erases the frame. Write must not be called afterwards.
func (s *Screen) Close() {
	close(s.queuedLines)
	<-s.updatesDone
	s.program.Send(frame(""))
	s.program.Quit()
	<-s.programDone
}

// sendUpdates passes new frames and queued lines to the program, until Close is called.
func (s *Screen) sendUpdates(draw DrawFunc) {
	ticker := time.NewTicker(redrawInterval)
	defer ticker.Stop()
	frameHeight := s.redraw(draw)
	for {
		select {
		case <-ticker.C:
			frameHeight = s.redraw(draw)
		case line, open := <-s.queuedLines:
			if !open {
				return
			}
			lines := []string{line}
			for range len(s.queuedLines) {
				lines = append(lines, <-s.queuedLines)
			}
			freeRows := max(1, int(s.height.Load())-frameHeight-1)
			s.printAboveFrame(lines, freeRows)
		}
	}
}

// redraw gives the frame at most two thirds of the terminal, and leaves the rest for the scrolling lines.
func (s *Screen) redraw(draw DrawFunc) (frameHeight int) {
	lines := draw(int(s.width.Load()), max(1, int(s.height.Load())*2/3))
	s.program.Send(frame(strings.Join(lines, "\n")))
	return len(lines)
}

// printAboveFrame prints lines in batches of at most freeRows rows, because more would push the frame off the screen.
func (s *Screen) printAboveFrame(lines []string, freeRows int) {
	width := max(1, int(s.width.Load()))
	var batch []string
	batchRows := 0
	for _, line := range splitOversizedLines(lines, width, freeRows) {
		rows := max(1, (ansi.StringWidth(line)+width-1)/width)
		if batchRows+rows > freeRows && batch != nil {
			s.program.Println(strings.Join(batch, "\n"))
			batch = nil
			batchRows = 0
		}
		batch = append(batch, line)
		batchRows += rows
	}
	s.program.Println(strings.Join(batch, "\n"))
}

// splitOversizedLines breaks each line that needs more than maxRows rows into one line for each row. It leaves the
// other lines for the terminal to wrap, so that they can be copied in one piece.
func splitOversizedLines(lines []string, width, maxRows int) []string {
	var result []string
	for _, line := range lines {
		line = strings.ReplaceAll(line, "\t", "    ") // The width of a tab cannot be counted.
		if ansi.StringWidth(line) <= maxRows*width {
			result = append(result, line)
		} else {
			result = append(result, strings.Split(ansi.Hardwrap(line, width, true), "\n")...)
		}
	}
	return result
}

// frame is the message that replaces the text at the bottom of the terminal.
type frame string

// screenModel implements tea.Model.
type screenModel struct {
	screen *Screen
	frame  frame
	// onSize is called each time that the terminal reports its size.
	onSize func()
}

func (m *screenModel) Init() tea.Cmd { return nil }

func (m *screenModel) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case frame:
		m.frame = message
	case tea.WindowSizeMsg:
		m.screen.width.Store(int64(message.Width))
		m.screen.height.Store(int64(message.Height))
		m.onSize()
	}
	return m, nil
}

func (m *screenModel) View() tea.View {
	view := tea.NewView(string(m.frame))
	view.DisableBracketedPasteMode = true
	return view
}
