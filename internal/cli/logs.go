package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/follow"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/view/runtree"
)

// logReader is one use of `windlass logs`.
type logReader struct {
	*app
	query               runlog.Query
	attempt, tail       uint16
	item                uint32
	oneItem             bool
	following, prefixed bool

	pattern runtree.Pattern
	// sole is the path of the stage that was asked for by itself, whose lines need no prefix.
	sole string
	// begun holds the pods from which a line has come.
	begun map[string]bool
}

func (a *app) logsCommand() *cobra.Command {
	l := &logReader{app: a, begun: map[string]bool{}}
	command := &cobra.Command{
		Use:               "logs RUN [STAGE]",
		Short:             "Print the logs of a run, a stage, an item or an attempt",
		Long:              "Print logs: from a pod while it exists, and then from the archive.\n" + stageHelp,
		Example:           "  windlass logs @latest -f\n  windlass logs release-x7k2p test --item 3 --attempt 1",
		Args:              needRun(2),
		ValidArgsFunction: a.offer(runThenStage),
		PreRun:            func(command *cobra.Command, _ []string) { l.oneItem = command.Flags().Changed("item") },
		RunE:              a.onCluster(l.run),
	}
	flags := command.Flags()
	flags.BoolVarP(&l.following, "follow", "f", false, "Go on until the run, or STAGE, has ended")
	flags.Uint32Var(&l.item, "item", 0, "Only the item of this `index`, counted from 0")
	flags.Uint16Var(&l.attempt, "attempt", 0, "Only the attempt of this `number`, counted from 1")
	flags.StringVarP(&l.query.Container, "container", "c", "", "Only the step or the sidecar of this `name`")
	flags.Uint16Var(&l.tail, "tail", 0, "Only this `number` of last lines of each log")
	flags.BoolVar(&l.prefixed, "prefix", true, "Say whose each line is, if there are several stages or items")
	a.addRound(command)
	command.MarkFlagsMutuallyExclusive("follow", "tail")
	return command
}

func (c *cluster) logsOf(ctx context.Context, seen *runtree.Snapshot) (*runlog.Reader, error) {
	return runlog.NewReader(ctx, c.client, seen, nil, c.openLog, c.gateway.OpenLog)
}

func (l *logReader) run(ctx context.Context, c *cluster, args []string) error {
	if l.oneItem && len(args) == 1 {
		return runtree.UserErrorf("--item: name the loop too, after the run")
	} else if l.oneItem {
		args[1] += fmt.Sprint("#", l.item)
	}
	seen, err := c.look(ctx, args)
	if err != nil {
		return err
	}
	l.query.Attempt, l.query.Tail, l.query.OnlyEnded, l.query.SkipPods = int32(l.attempt), int(l.tail), l.following, map[string]bool{}
	l.pattern, l.sole = seen.pattern, strings.Join(args[1:], "")
	tally, err := l.readOnce(ctx, c, seen.Snapshot)
	if err == nil && l.following && !l.over(seen.Root()) {
		tally, err = l.follow(ctx, c, seen.Snapshot)
	}
	switch {
	case err != nil:
		return err
	case tally.Missing > 0 && tally.Found+len(l.query.SkipPods) == 0:
		return exit{exitFailed, fmt.Errorf("there is no log: %s", tally.MissingReason)}
	case tally.Missing > 0:
		l.console.Warn(fmt.Sprintf("for %s there is no log: %s", count(tally.Missing, "attempt"), tally.MissingReason))
	case tally.Found+len(l.query.SkipPods) == 0:
		l.console.Printf("There is no such log. To see what has run: %s", c.hints.Windlass("get", seen.hinted(), args[1:]...))
		if l.attempt != 0 || l.query.Container != "" {
			return exit{code: exitFailed}
		}
	}
	return nil
}

func (l *logReader) readOnce(ctx context.Context, c *cluster, snapshot *runtree.Snapshot) (tally runlog.Summary, err error) {
	tops, _, err := l.pattern.Find(snapshot.Root())
	if err != nil {
		return tally, err
	}
	logs, err := c.logsOf(ctx, snapshot)
	if err != nil {
		return tally, err
	}
	var nodes []*runtree.Node
	for _, top := range tops {
		nodes = slices.AppendSeq(nodes, top.All())
	}
	slices.SortStableFunc(nodes, func(a, b *runtree.Node) int { return a.StartTime().Compare(b.StartTime()) })
	for _, node := range nodes {
		err := logs.Read(ctx, node, l.query, &tally, func(from runlog.Source, line string) {
			l.announce(from)
			l.results.Log(l.prefix(from), line)
		})
		if err != nil {
			return tally, err
		}
	}
	return tally, nil
}

// follow takes up the pods that readOnce has not, and afterwards reads any that came and went unseen.
func (l *logReader) follow(ctx context.Context, c *cluster, snapshot *runtree.Snapshot) (tally runlog.Summary, err error) {
	run, mirror := snapshot.Run, runtree.NewLiveSnapshot(c.client, snapshot)
	l.query.SkipPods, l.begun = l.begun, map[string]bool{}
	follower := follow.Follower{
		Client: c.client, OpenLog: c.openLog, OpenArchive: c.gateway.OpenLog, Console: l.console, Hints: c.hints, Quiet: true,
		Container: l.query.Container, Observe: mirror.Put,
		Until: func() (over bool) {
			mirror.Read(ctx, func(root *runtree.Node) { over = l.over(root) })
			return over
		},
		LogSink: func(from runlog.Source) func(string) {
			if l.query.SkipPods[from.Pod] || !l.pattern.Covers(from.Path) || l.attempt != 0 && from.Attempt != l.query.Attempt {
				return nil
			}
			l.announce(from)
			prefix := l.prefix(from)
			return func(line string) { l.results.Log(prefix, line) }
		},
	}
	if _, err := follower.Follow(ctx, run); err != nil {
		return tally, err
	}
	maps.Copy(l.query.SkipPods, l.begun)
	return l.readOnce(ctx, c, snapshot)
}

// over reports whether all that was asked for has ended.
func (l *logReader) over(root *runtree.Node) bool {
	nodes, open, _ := l.pattern.Find(root)
	return root.Phase.Ended() || l.pattern != nil && !open && !slices.ContainsFunc(nodes, func(node *runtree.Node) bool { return !node.Phase.Ended() })
}

// announce tells the attempts apart, on standard error.
func (l *logReader) announce(from runlog.Source) {
	if !l.begun[from.Pod] && from.Attempt > 1 && l.attempt == 0 {
		l.console.Status("["+from.Path+"]", console.Faint, fmt.Sprint("attempt ", from.Attempt), "")
	}
	l.begun[from.Pod] = true
}

func (l *logReader) prefix(from runlog.Source) string {
	if l.query.Container == "" && from.Container != v1alpha1.MainContainer {
		from.Path += "/" + from.Container
	}
	if !l.prefixed || from.Path == l.sole {
		return ""
	}
	return "[" + from.Path + "]"
}
