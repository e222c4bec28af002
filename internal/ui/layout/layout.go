// Package layout decides where the stages of a graph are drawn. Dagre's algorithm places them, after
// this package has taken out what would only be clutter.
package layout

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/d2lang/dagro"
)

const (
	margin = 24
	// The board is the room that a page commonly has for a graph.
	boardWidth, boardHeight = 840, 640
	// rankGap is between two columns, and rowGap between the rows of a graph that runs downwards.
	rankGap, rowGap = 48, 34
	// gap is between two boxes of one rank, and packedGap within a block.
	gap, packedGap = 20, 8
	// The junction is where the stages end and `finally` begins.
	junctionWidth, junctionHeight = 60, 24
	// aspect is how much wider than high a block is.
	aspect = 1.2
	// maxSpans bounds the ranks that all arrows cross together, which is what a layout's time depends on.
	maxSpans = 30_000
)

// ErrTangled is the answer for a graph that would take long to lay out, and could not be read.
var ErrTangled = errors.New("this graph has too many arrows to draw")

// Graph is stages that do not need each other in a circle.
type Graph struct {
	Stages              []Stage
	BoxWidth, BoxHeight int
}

// Stage is one box.
type Stage struct {
	// Needs holds positions in the graph.
	Needs []int
	Final bool
}

// Rect is a place, from its top left corner.
type Rect struct{ X, Y, Width, Height int }

// Arrow is a need.
type Arrow struct {
	// Path is as in SVG.
	Path string
	// Final is true of those that lead to and from the junction.
	Final bool
}

// Drawing is a graph from left to right, or downwards if more of it can then be seen.
type Drawing struct {
	Width, Height int
	// Boxes is in the order of the stages.
	Boxes []Rect
	// Blocks surround many stages with the same arrows, which then have those once.
	Blocks   []Rect
	Junction *Rect
	Arrows   []Arrow
}

// Draw lays a graph out.
func Draw(graph Graph) (*Drawing, error) {
	if len(graph.Stages) == 0 {
		return &Drawing{}, nil
	}
	units := gather(reduce(withJunction(graph.Stages)), len(graph.Stages))
	if spans(units) > maxSpans {
		return nil, ErrTangled
	}
	across, err := graph.draw(units, false)
	if err != nil || across.Width <= boardWidth || across.Width*boardHeight < across.Height*boardWidth {
		return across, err
	}
	down, err := graph.draw(units, true)
	if err != nil || down.scale() > across.scale() {
		return down, err
	}
	return across, nil
}

// scale is that at which the drawing fits the board.
func (d *Drawing) scale() float64 {
	return min(boardWidth/float64(d.Width), boardHeight/float64(d.Height))
}

// direction is true for downwards. Such a graph is laid out from left to right too, with x and y exchanged.
type direction bool

func (down direction) turn(x, y float64) (float64, float64) {
	if down {
		return y, x
	}
	return x, y
}

func (g Graph) draw(units []unit, down direction) (*Drawing, error) {
	in := dagro.DefaultLayoutInput()
	in.RankDir, in.RankSep, in.NodeSep, in.EdgeSep, in.MarginX, in.MarginY = "LR", rankGap, gap, gap/2, margin, margin
	if down {
		in.RankSep = rowGap
	}
	for i, unit := range units {
		width, height := g.size(unit)
		node := dagro.LayoutNode{ID: strconv.Itoa(i), Parent: -1}
		node.Width, node.Height = down.turn(float64(width), float64(height))
		in.Nodes = append(in.Nodes, node)
		for _, need := range unit.needs {
			in.Edges = append(in.Edges, dagro.NewLayoutEdge(need, i))
		}
	}
	var out dagro.LayoutOutput
	if err := dagro.LayoutTyped(&in, &out); err != nil {
		return nil, fmt.Errorf("laying the graph out: %w", err)
	}
	width, height := down.turn(out.Width, out.Height)
	drawing, reach := &Drawing{Width: int(width), Height: int(height), Boxes: make([]Rect, len(g.Stages))}, map[int]float64{}
	for i, node := range out.Nodes {
		x, y := down.turn(node.X-node.Width/2, node.Y-node.Height/2)
		width, height := g.size(units[i])
		g.place(drawing, units[i], Rect{int(x), int(y), width, height})
		reach[int(node.X)] = max(reach[int(node.X)], node.Width/2)
	}
	for i, edge := range in.Edges {
		drawing.Arrows = append(drawing.Arrows, Arrow{
			Path: down.route(out.Nodes[edge.V], out.Edges[i].Points, out.Nodes[edge.W], reach), Final: units[edge.V].stages == nil || units[edge.W].stages == nil,
		})
	}
	return drawing, nil
}

func (g Graph) grid(count int) (columns, rows int) {
	columns = int(math.Ceil(math.Sqrt(aspect * float64(count*(g.BoxHeight+packedGap)) / float64(g.BoxWidth+packedGap))))
	return columns, (count + columns - 1) / columns
}

func (g Graph) size(u unit) (width, height int) {
	switch len(u.stages) {
	case 0:
		return junctionWidth, junctionHeight
	case 1:
		return g.BoxWidth, g.BoxHeight
	}
	columns, rows := g.grid(len(u.stages))
	return columns*(g.BoxWidth+packedGap) + packedGap, rows*(g.BoxHeight+packedGap) + packedGap
}

func (g Graph) place(drawing *Drawing, u unit, at Rect) {
	switch len(u.stages) {
	case 0:
		drawing.Junction = &at
	case 1:
		drawing.Boxes[u.stages[0]] = at
	default:
		drawing.Blocks = append(drawing.Blocks, at)
		columns, _ := g.grid(len(u.stages))
		for i, stage := range u.stages {
			drawing.Boxes[stage] = Rect{at.X + packedGap + i%columns*(g.BoxWidth+packedGap), at.Y + packedGap + i/columns*(g.BoxHeight+packedGap), g.BoxWidth, g.BoxHeight}
		}
	}
}

// route runs level through each rank, and bends only between two, where there is no box. Reach has
// half the width of each rank, by its middle.
func (down direction) route(from dagro.NodeLayout, via []dagro.Point, to dagro.NodeLayout, reach map[int]float64) string {
	var path strings.Builder
	x, y := from.X+reach[int(from.X)], from.Y
	at := func(x, y float64) string {
		x, y = down.turn(x, y)
		return fmt.Sprintf("%.0f %.0f", x, y)
	}
	fmt.Fprintf(&path, "M%sL%s", at(from.X+from.Width/2, y), at(x, y))
	bend := func(toX, toY, onTo float64) {
		fmt.Fprintf(&path, "C%s %s %sL%s", at((x+toX)/2, y), at((x+toX)/2, toY), at(toX, toY), at(onTo, toY))
		x, y = onTo, toY
	}
	for _, point := range via[1 : len(via)-1] {
		if half, isRank := reach[int(point.X)]; isRank {
			bend(point.X-half, point.Y, point.X+half)
		}
	}
	const head = 6
	bend(to.X-reach[int(to.X)]-head, to.Y, to.X-to.Width/2-1)
	return path.String()
}
