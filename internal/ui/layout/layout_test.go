package layout

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
)

func graphOf(stages ...Stage) Graph { return Graph{Stages: stages, BoxWidth: 160, BoxHeight: 50} }

// randomGraph returns a graph in which each stage needs up to maxNeeds of the maxDistance stages before it.
func randomGraph(seed uint64, count, maxNeeds, maxDistance int) Graph {
	source := rand.New(rand.NewPCG(seed, 0))
	stages := make([]Stage, count)
	for i := 1; i < count; i++ {
		for range source.IntN(maxNeeds + 1) {
			stages[i].Needs = append(stages[i].Needs, i-1-source.IntN(min(i, maxDistance)))
		}
	}
	return graphOf(stages...)
}

func TestBoxesLieApartWithinTheDrawingAndAfterWhatTheyNeed(t *testing.T) {
	for seed := range uint64(200) {
		graph := randomGraph(seed, 1+int(seed%40), int(seed%4), 1+int(seed%9))
		graph.Stages = append(graph.Stages, Stage{IsFinally: seed%2 == 0})
		drawing, err := Draw(graph)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		across, down := true, true
		after := func(box, other Rect) {
			across = across && box.X > other.X+other.Width
			down = down && box.Y > other.Y+other.Height
		}
		for i, box := range drawing.Boxes {
			if box.X < 0 || box.Y < 0 || box.X+box.Width > drawing.Width || box.Y+box.Height > drawing.Height ||
				box.Width != graph.BoxWidth {
				t.Fatalf("seed %d: box %d is at %v, in a drawing of %d by %d",
					seed, i, box, drawing.Width, drawing.Height)
			}
			for j, other := range drawing.Boxes[:i] {
				if box.X < other.X+other.Width && other.X < box.X+box.Width &&
					box.Y < other.Y+other.Height && other.Y < box.Y+box.Height {
					t.Fatalf("seed %d: boxes %d and %d overlap", seed, i, j)
				}
				if graph.Stages[i].IsFinally {
					after(box, other)
				}
			}
			for _, need := range graph.Stages[i].Needs {
				after(box, drawing.Boxes[need])
			}
		}
		if !across && !down {
			t.Fatalf("seed %d: the boxes do not follow their needs in one direction", seed)
		}
	}
}

func TestANeedThatAnotherImpliesHasNoArrow(t *testing.T) {
	graph := graphOf(Stage{}, Stage{Needs: []int{0}}, Stage{Needs: []int{0, 1, 1}})
	NewWithT(t).Expect(Draw(graph)).To(HaveField("Arrows", HaveLen(2)))
}

func TestAWideFanIsOneBlockWithOneArrowEachWay(t *testing.T) {
	stages := []Stage{{}}
	last := Stage{}
	for i := range 500 {
		stages = append(stages, Stage{Needs: []int{0}})
		last.Needs = append(last.Needs, i+1)
	}
	NewWithT(t).Expect(Draw(graphOf(append(stages, last)...))).To(And(
		HaveField("Blocks", HaveLen(1)), HaveField("Arrows", HaveLen(2)),
		HaveField("Height", BeNumerically("<", 2500))))
}

func TestALongChainRunsDownwardsAndAShortOneAcross(t *testing.T) {
	chain := []Stage{{}}
	for i := range 9 {
		chain = append(chain, Stage{Needs: []int{i}})
	}
	NewWithT(t).Expect(Draw(graphOf(chain...))).To(HaveField("Width", 160+2*margin))
	NewWithT(t).Expect(Draw(graphOf(chain[:3]...))).To(HaveField("Height", 50+2*margin))
}

func TestAGraphWithTooManyArrowsIsRefused(t *testing.T) {
	NewWithT(t).Expect(Draw(randomGraph(1, 2000, 40, 2000))).Error().To(MatchError(ErrTooManyArrows))
}

func BenchmarkDraw(b *testing.B) {
	shapes := [][3]int{{500, 3, 30}, {500, 4, 500}, {500, 12, 500}, {2000, 1, 1}, {2000, 3, 30}, {2000, 3, 2000}}
	for _, shape := range shapes {
		graph := randomGraph(1, shape[0], shape[1], shape[2])
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			for b.Loop() {
				if _, err := Draw(graph); err != nil {
					b.Log(err)
				}
			}
			b.ReportMetric(float64(estimateRankSpans(simplify(graph.Stages))), "spans")
		})
	}
}
