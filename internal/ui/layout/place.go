package layout

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/d2lang/dagro"
)

// Distances and sizes, in pixels.
const (
	margin = 24
	// columnGap is between two ranks of a graph that runs from left to right, and rowGap of one that runs downwards.
	columnGap = 48
	rowGap    = 34
	// nodeGap is between two nodes of the same rank, and blockGap between two boxes in a block.
	nodeGap  = 20
	blockGap = 8

	junctionWidth   = 60
	junctionHeight  = 24
	arrowheadLength = 6
)

// blockAspectRatio is the width of a block divided by its height.
const blockAspectRatio = 1.2

// direction is the direction in which a graph's arrows point. Dagre is always asked for a layout from left to right.
// For topToBottom, x and y are swapped on the way in and on the way out.
type direction int

const (
	leftToRight direction = iota
	topToBottom
)

// orient converts between Dagre's coordinates and the drawing's. It is its own inverse.
func (d direction) orient(x, y float64) (float64, float64) {
	if d == topToBottom {
		return y, x
	}
	return x, y
}

// place lays out the nodes of a graph in one direction.
func (g Graph) place(nodes []node, dir direction) (*Drawing, error) {
	input := g.newDagreInput(nodes, dir)
	var output dagro.LayoutOutput
	if err := dagro.LayoutTyped(&input, &output); err != nil {
		return nil, fmt.Errorf("laying the graph out: %w", err)
	}

	width, height := dir.orient(output.Width, output.Height)
	drawing := &Drawing{Width: int(width), Height: int(height), Boxes: make([]Rect, len(g.Stages))}
	router := arrowRouter{direction: dir, rankHalfWidths: map[int]float64{}}
	for i, placed := range output.Nodes {
		// Dagre gives the centre of a node.
		x, y := dir.orient(placed.X-placed.Width/2, placed.Y-placed.Height/2)
		nodeWidth, nodeHeight := g.sizeOf(nodes[i])
		g.addNode(drawing, nodes[i], Rect{X: int(x), Y: int(y), Width: nodeWidth, Height: nodeHeight})
		rank := int(placed.X)
		router.rankHalfWidths[rank] = max(router.rankHalfWidths[rank], placed.Width/2)
	}
	for i, edge := range input.Edges {
		drawing.Arrows = append(drawing.Arrows, Arrow{
			Path:      router.route(output.Nodes[edge.V], output.Nodes[edge.W], output.Edges[i].Points),
			IsFinally: nodes[edge.V].isJunction() || nodes[edge.W].isJunction(),
		})
	}
	return drawing, nil
}

func (g Graph) newDagreInput(nodes []node, dir direction) dagro.LayoutInput {
	input := dagro.DefaultLayoutInput()
	input.RankDir = "LR"
	input.RankSep = columnGap
	if dir == topToBottom {
		input.RankSep = rowGap
	}
	input.NodeSep = nodeGap
	input.EdgeSep = nodeGap / 2
	input.MarginX = margin
	input.MarginY = margin
	for i, n := range nodes {
		width, height := g.sizeOf(n)
		dagreNode := dagro.LayoutNode{ID: strconv.Itoa(i), Parent: -1}
		dagreNode.Width, dagreNode.Height = dir.orient(float64(width), float64(height))
		input.Nodes = append(input.Nodes, dagreNode)
		for _, need := range n.needs {
			input.Edges = append(input.Edges, dagro.NewLayoutEdge(need, i))
		}
	}
	return input
}

// cellSize returns the space that one box takes in a block.
func (g Graph) cellSize() (width, height int) { return g.BoxWidth + blockGap, g.BoxHeight + blockGap }

// blockGrid returns the grid for a block of count boxes whose shape is closest to blockAspectRatio.
func (g Graph) blockGrid(count int) (columns, rows int) {
	cellWidth, cellHeight := g.cellSize()
	columns = int(math.Ceil(math.Sqrt(blockAspectRatio * float64(count*cellHeight) / float64(cellWidth))))
	return columns, (count + columns - 1) / columns
}

func (g Graph) sizeOf(n node) (width, height int) {
	switch {
	case n.isJunction():
		return junctionWidth, junctionHeight
	case !n.isBlock():
		return g.BoxWidth, g.BoxHeight
	}
	columns, rows := g.blockGrid(len(n.stages))
	cellWidth, cellHeight := g.cellSize()
	return columns*cellWidth + blockGap, rows*cellHeight + blockGap
}

// addNode adds a node that Dagre has placed at bounds to the drawing.
func (g Graph) addNode(drawing *Drawing, n node, bounds Rect) {
	switch {
	case n.isJunction():
		drawing.Junction = &bounds
	case n.isBlock():
		drawing.Blocks = append(drawing.Blocks, bounds)
		columns, _ := g.blockGrid(len(n.stages))
		cellWidth, cellHeight := g.cellSize()
		for i, stage := range n.stages {
			column, row := i%columns, i/columns
			drawing.Boxes[stage] = Rect{
				X:      bounds.X + blockGap + column*cellWidth,
				Y:      bounds.Y + blockGap + row*cellHeight,
				Width:  g.BoxWidth,
				Height: g.BoxHeight,
			}
		}
	default:
		drawing.Boxes[n.stages[0]] = bounds
	}
}

// arrowRouter turns Dagre's edges into SVG paths. A path runs straight through each rank, and bends only in the gaps
// between ranks, so it never crosses a box. It works in Dagre's coordinates.
type arrowRouter struct {
	direction direction
	// rankHalfWidths maps the x of each rank's centre to half the width of the rank's widest node.
	rankHalfWidths map[int]float64
}

// route returns the path from one node to another. The points are Dagre's, and include the two ends.
func (r arrowRouter) route(from, to dagro.NodeLayout, points []dagro.Point) string {
	var svgPath strings.Builder
	// x and y are where the path has got to. It starts by running straight to the edge of the first rank.
	x, y := from.X+r.rankHalfWidths[int(from.X)], from.Y
	fmt.Fprintf(&svgPath, "M%sL%s", r.formatPoint(from.X+from.Width/2, y), r.formatPoint(x, y))

	// crossGap adds a curve to (entryX, newY), and from there a straight line to exitX.
	crossGap := func(entryX, newY, exitX float64) {
		middleX := (x + entryX) / 2
		fmt.Fprintf(&svgPath, "C%s %s %sL%s", r.formatPoint(middleX, y), r.formatPoint(middleX, newY),
			r.formatPoint(entryX, newY), r.formatPoint(exitX, newY))
		x, y = exitX, newY
	}
	for _, point := range points[1 : len(points)-1] {
		if halfWidth, isInRank := r.rankHalfWidths[int(point.X)]; isInRank {
			crossGap(point.X-halfWidth, point.Y, point.X+halfWidth)
		}
	}
	crossGap(to.X-r.rankHalfWidths[int(to.X)]-arrowheadLength, to.Y, to.X-to.Width/2-1)
	return svgPath.String()
}

func (r arrowRouter) formatPoint(x, y float64) string {
	x, y = r.direction.orient(x, y)
	return fmt.Sprintf("%.0f %.0f", x, y)
}
