// The benchmark runs the same work on Windlass, as a Kubernetes Job and by a bare client, and prints how
// they compare. It needs the test cluster, and must run in that node's network: see `make bench`.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
)

func main() {
	only := flag.String("only", "", "a regular expression for the names of the shapes and checks to run")
	var s settings
	flag.IntVar(&s.rounds, "rounds", 3, "the number of timings that each median is taken of")
	flag.BoolVar(&s.jobs, "jobs", true, "time Kubernetes Jobs too")
	flag.BoolVar(&s.verbose, "v", false, "list each round's requests")
	flag.Parse()
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *only, s)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, only string, s settings) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	b, err := newBench(ctx, s)
	if err != nil {
		return err
	}
	defer b.close()
	chosen := slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return !wanted.MatchString(s.name) })
	if len(chosen) > 0 {
		fmt.Print(tableHead)
	}
	for _, shape := range chosen {
		row, err := b.compare(ctx, shape)
		if err != nil {
			return fmt.Errorf("%s: %w", shape.name, err)
		}
		fmt.Println(row)
	}
	for _, check := range checks {
		if !wanted.MatchString(check.name) {
			continue
		}
		finding, err := check.run(b, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", check.name, err)
		}
		fmt.Printf("\n%s: %s\n", check.name, finding)
	}
	return nil
}
