package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/view/runtree"
)

// handBackPoll is the time between two looks at whether the gateway has taken a decision.
const handBackPoll = 500 * time.Millisecond

func (a *app) storageCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "storage",
		Short: "See, hand back or discard what deleted namespaces have left",
		Long: `History, logs, artifacts and cache entries belong to one namespace, and not to the next one of that name.
These commands are for administrators, who may list runs in all namespaces and write ConfigMaps in Windlass's own.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.listStorageCommand(), a.handBackCommand(), a.discardCommand(), a.takeOverCommand())
	return command
}

func (a *app) listStorageCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List what deleted namespaces and other installations have left",
		Args:  cobra.NoArgs,
	}
	output := addFormat(command, formatJSON, formatYAML)
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, _ []string) error {
		report, err := a.storageReport(ctx, c)
		if err != nil {
			return err
		}
		if output.forPrograms() {
			return encode(a.Out, output, report)
		}
		for _, repository := range report.Repositories {
			for _, id := range repository.OtherInstallations {
				a.console.Printf(
					"Repository %s has been used by the installation %s. If that has ended, run: %s storage take-over %[2]s",
					repository.Name, id, a.program)
			}
			if repository.FilesToMove > 0 {
				a.console.Printf("Files still to move from the volume to the bucket of repository %s: %d",
					repository.Name, repository.FilesToMove)
			}
		}
		if len(report.Leftovers) == 0 {
			a.console.Printf("No deleted namespace has left anything.")
			return nil
		}
		return table(a.Out, leftoverRows(report.Leftovers))
	})
	return command
}

func leftoverRows(leftovers []protocol.Leftover) [][]string {
	rows := [][]string{{"NAMESPACE", "UID", "RECORDS", "FILES", "SIZE", "LAST USED"}}
	for _, leftover := range leftovers {
		rows = append(rows, []string{
			leftover.Namespace, leftover.UID, strconv.Itoa(leftover.Records), strconv.Itoa(leftover.Files),
			humanize.IBytes(uint64(leftover.Bytes)), leftover.LastUsed.Format(time.RFC3339),
		})
	}
	return rows
}

func (a *app) handBackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hand-back NAMESPACE [UID]",
		Short: "Give a namespace what an earlier one of its name has left, as after a restore",
		Long: `Give a namespace the history, logs, artifacts and cache entries of an earlier one of its name.
If several have left something, choose one by the UID that ` + "`storage list`" + ` shows.`,
		Args: cobra.RangeArgs(1, 2),
		RunE: a.onCluster(a.handBack),
	}
}

func (a *app) handBack(ctx context.Context, c *cluster, args []string) error {
	report, err := a.storageReport(ctx, c)
	if err != nil {
		return err
	}
	leftover, err := chooseLeftover(report, args)
	if err != nil {
		return err
	}
	var namespace corev1.Namespace
	err = c.client.Get(ctx, client.ObjectKey{Name: leftover.Namespace}, &namespace)
	if apierrors.IsNotFound(err) {
		return runtree.UserErrorf("there is no namespace %s: restore or create it first", leftover.Namespace)
	}
	if err != nil {
		return err
	}
	key := protocol.NamespaceDecisionKey(leftover.Namespace, leftover.UID)
	if err := a.decide(ctx, c, key, string(namespace.UID)); err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, handBackPoll, true, func(ctx context.Context) (bool, error) {
		report, err := c.gateway.StorageReport(ctx)
		return len(matchingLeftovers(report, leftover.Namespace, leftover.UID)) == 0, err
	})
	if err != nil {
		return fmt.Errorf("the decision is stored, but the gateway has not confirmed it: %w", err)
	}
	a.console.Printf("Namespace %s has what %s left (records: %d, files: %d).",
		leftover.Namespace, leftover.UID, leftover.Records, leftover.Files)
	return nil
}

func (a *app) discardCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "discard NAMESPACE [UID]",
		Short: "Delete all that a deleted namespace has left, retained artifacts included",
		Args:  cobra.RangeArgs(1, 2),
	}
	command.Flags().BoolVar(&yes, "yes", false, "Go ahead")
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		report, err := a.storageReport(ctx, c)
		if err != nil {
			return err
		}
		leftover, err := chooseLeftover(report, args)
		if err != nil {
			return err
		}
		if others := otherInstallations(report); len(others) > 0 {
			return runtree.UserErrorf(
				"the namespace may belong to the installation %s: if that has ended, take it over first", others[0])
		}
		what := fmt.Sprintf("what the deleted namespace %s (%s) has left (records: %d, files: %d)",
			leftover.Namespace, leftover.UID, leftover.Records, leftover.Files)
		if !yes {
			return runtree.UserErrorf("this would delete %s: add --yes to do so", what)
		}
		key := protocol.NamespaceDecisionKey(leftover.Namespace, leftover.UID)
		if err := a.decide(ctx, c, key, protocol.DecisionDiscard); err != nil {
			return err
		}
		a.console.Printf("The gateway is deleting %s.", what)
		return nil
	})
	return command
}

func (a *app) takeOverCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "take-over INSTALLATION",
		Short: "Take over the files of an installation that has ended",
		Long: `Declare that another installation has ended, as after a reinstallation or a restore to a new cluster.
Its files are then swept like this installation's own:
those of a run that does not exist here are deleted after 30 days.`,
		Args: cobra.ExactArgs(1),
		RunE: a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
			report, err := a.storageReport(ctx, c)
			if err != nil {
				return err
			}
			if !slices.Contains(otherInstallations(report), args[0]) {
				return runtree.UserErrorf(
					"no repository has been used by another installation %q: see `%s storage list`", args[0], a.program)
			}
			if err := a.decide(ctx, c, protocol.InstallationDecisionKey(args[0]), protocol.DecisionTakenOver); err != nil {
				return err
			}
			a.console.Printf("The files of installation %s belong to this one.", args[0])
			return nil
		}),
	}
}

// storageReport gets the gateway's report, and warns of what is missing from it.
func (a *app) storageReport(ctx context.Context, c *cluster) (protocol.StorageReport, error) {
	report, err := c.gateway.StorageReport(ctx)
	for _, failure := range report.Errors {
		a.console.Warn("this could not be examined: " + failure)
	}
	return report, err
}

// chooseLeftover reads the arguments NAMESPACE [UID].
func chooseLeftover(report protocol.StorageReport, args []string) (protocol.Leftover, error) {
	name, uid := args[0], ""
	if len(args) > 1 {
		uid = args[1]
	}
	found := matchingLeftovers(report, name, uid)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return protocol.Leftover{}, runtree.UserErrorf(
			"%d deleted namespaces had the name %s: add the UID of one, which `storage list` shows", len(found), name)
	case uid != "":
		return protocol.Leftover{}, runtree.UserErrorf(
			"no deleted namespace %s with the UID %s has left anything", name, uid)
	}
	return protocol.Leftover{}, runtree.UserErrorf("no deleted namespace %s has left anything", name)
}

// matchingLeftovers returns those that have a name and, unless it is empty, a UID.
func matchingLeftovers(report protocol.StorageReport, name, uid string) []protocol.Leftover {
	return slices.DeleteFunc(slices.Clone(report.Leftovers), func(leftover protocol.Leftover) bool {
		return leftover.Namespace != name || uid != "" && leftover.UID != uid
	})
}

func otherInstallations(report protocol.StorageReport) (ids []string) {
	for _, repository := range report.Repositories {
		ids = append(ids, repository.OtherInstallations...)
	}
	return ids
}

// decide adds a decision to the ConfigMap that the gateway watches.
func (a *app) decide(ctx context.Context, c *cluster, key, value string) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() error {
		decisions := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.home, Name: protocol.DecisionsConfigMap}}
		_, err := controllerutil.CreateOrUpdate(ctx, c.client, decisions, func() error {
			if decisions.Data == nil {
				decisions.Data = map[string]string{}
			}
			decisions.Data[key] = value
			return nil
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("writing the ConfigMap %s/%s: %w", a.home, protocol.DecisionsConfigMap, err)
	}
	return nil
}
