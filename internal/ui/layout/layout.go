// Package layout computes where the UI draws the stages and the arrows of a graph.
//
// Draw first simplifies the graph (simplify.go). It drops the arrows that others imply, and packs many stages with the
// same arrows into one block. It then places the result with a port of Dagre (place.go), which arranges a graph in
// ranks: columns if the graph runs from left to right, and rows if it runs downwards.
package layout

import "errors"

const (
	// The viewport is the space that a page usually has for a graph, in pixels.
	viewportWidth  = 840
	viewportHeight = 640

	// maxRankSpans limits the sum, over all arrows, of the ranks that each arrow spans. The time that Dagre takes
	// depends mostly on that number.
	maxRankSpans = 30_000
)

// ErrTooManyArrows is returned for a graph that would take long to lay out, and that nobody could read.
var ErrTooManyArrows = errors.New("this graph has too many arrows to draw")

// Graph is the input of Draw. It must have no cycles.
type Graph struct {
	Stages []Stage
	// BoxWidth and BoxHeight are the size of each stage's box.
	BoxWidth  int
	BoxHeight int
}

// Stage is one stage of a Graph.
type Stage struct {
	// Needs has the indexes in Graph.Stages of the stages that this one needs.
	Needs     []int
	IsFinally bool
}

// Rect is a rectangle. X and Y are its top left corner.
type Rect struct{ X, Y, Width, Height int }

// Arrow leads from a stage to one that needs it.
type Arrow struct {
	// Path is the value for the attribute d of an SVG path.
	Path string
	// IsFinally is true for the arrows to and from the junction.
	IsFinally bool
}

// Drawing is the result of Draw.
type Drawing struct {
	Width  int
	Height int
	// Boxes has the box of each stage, in the order of Graph.Stages.
	Boxes []Rect
	// Blocks are the frames around groups of stages with the same arrows. The arrows are drawn once, to the frame.
	Blocks []Rect
	// Junction is the small box between the main stages and the finally stages. It is nil unless the graph has both.
	Junction *Rect
	Arrows   []Arrow
}

// Draw lays out a graph from left to right, or downwards if more of it then fits in the viewport.
func Draw(graph Graph) (*Drawing, error) {
	if len(graph.Stages) == 0 {
		return &Drawing{}, nil
	}
	nodes := simplify(graph.Stages)
	if estimateRankSpans(nodes) > maxRankSpans {
		return nil, ErrTooManyArrows
	}
	horizontal, err := graph.place(nodes, leftToRight)
	if err != nil {
		return nil, err
	}
	// Turning the graph can help only if its width is what keeps it from fitting.
	isLimitedByHeight := horizontal.Width*viewportHeight < horizontal.Height*viewportWidth
	if horizontal.Width <= viewportWidth || isLimitedByHeight {
		return horizontal, nil
	}
	vertical, err := graph.place(nodes, topToBottom)
	if err != nil {
		return nil, err
	}
	if vertical.scaleToFit() > horizontal.scaleToFit() {
		return vertical, nil
	}
	return horizontal, nil
}

// scaleToFit returns the scale at which the drawing just fits in the viewport.
func (d *Drawing) scaleToFit() float64 {
	return min(viewportWidth/float64(d.Width), viewportHeight/float64(d.Height))
}
