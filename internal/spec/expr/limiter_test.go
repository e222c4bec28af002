package expr

import (
	"errors"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
)

func TestOnlyCostlyWorkWaitsForItsOwnLimiter(t *testing.T) {
	const costly = "size(range(200000))"
	busy, idle := &Limiter{}, &Limiter{}
	release := busy.acquireEvaluation()

	results := make(chan string, 1)
	go func() {
		got, _ := evalText(Vars{}.WithLimiter(busy), costly)
		results <- got
	}()
	got, err := evalText(Vars{}.WithLimiter(busy), "1 + 1")
	expect(t, "a cheap expression under a busy limiter", got, err, "2")
	got, err = evalText(Vars{}.WithLimiter(idle), costly)
	expect(t, "a costly expression under another limiter", got, err, "200000")
	got, err = evalText(Vars{}, costly)
	expect(t, "a costly expression without a limiter", got, err, "200000")
	if len(results) > 0 {
		t.Error("a costly expression did not wait for its limiter")
	}

	release()
	expect(t, "a costly expression after the release", <-results, nil, "200000")
}

func TestOnlyALargeTextTakesTheTurnToParse(t *testing.T) {
	for size, wantHeld := range map[int]bool{MaxInlineSize: false, MaxInlineSize + 1: true} {
		limiter := &Limiter{}
		release := limiter.AcquireParsing(size)
		isFree := limiter.parsing.TryLock()
		if isFree == wantHeld {
			t.Errorf("%d bytes: the turn is free: %t", size, isFree)
		}
		release()
	}
}

func TestFromJSONOfALargeTextIsCostly(t *testing.T) {
	e, err := Parse("size(fromJSON(text))")
	if err != nil {
		t.Fatal(err)
	}
	vars := Vars{"text": types.String(`"` + strings.Repeat("a", MaxInlineSize) + `"`)}
	if _, err := e.eval(e.cheapProgram, timeLimit, vars); !errors.Is(err, errOverBudget) {
		t.Errorf("the cheap program gave %v, want it to stop", err)
	}
	got, err := evalText(vars, e.Source)
	expect(t, e.Source, got, err, "65536")
}
