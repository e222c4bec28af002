package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repository"
)

// reportStorage responds with a report of the data that deleted namespaces and other installations have left behind.
// The caller must be a reader for all namespaces.
func (g *Gateway) reportStorage(w http.ResponseWriter, r *http.Request, from caller) error {
	if !from.isReader {
		return protocol.Errorf(http.StatusForbidden,
			"the report is read with a token of the account %s, for the audience %s",
			protocol.ReaderAccount, protocol.HistoryAudience(metav1.NamespaceAll))
	}
	ctx := r.Context()
	id, err := g.installation.ID(ctx)
	if err != nil {
		return err
	}

	report := protocol.StorageReport{Installation: id, Repositories: []protocol.RepositoryReport{}}
	totals := leftoverTotals{namespaces: g.namespaces.Snapshot(), byNamespace: map[string]protocol.Leftover{}}
	for _, name := range g.repositories.Names() {
		repositoryReport, err := g.examineRepository(ctx, name, totals)
		if err != nil {
			report.Errors = append(report.Errors, fmt.Sprintf("repository %s: %v", name, err))
		}
		report.Repositories = append(report.Repositories, repositoryReport)
	}
	if err := g.examineHistory(ctx, totals); err != nil {
		report.Errors = append(report.Errors, fmt.Sprintf("history: %v", err))
	}
	report.Leftovers = totals.sorted()
	writeJSON(w, http.StatusOK, report)
	return nil
}

// examineRepository adds a repository's files to totals. After an error, it returns as much of the report as it has.
func (g *Gateway) examineRepository(
	ctx context.Context, name string, totals leftoverTotals,
) (protocol.RepositoryReport, error) {
	report := protocol.RepositoryReport{Name: name}
	repo, err := g.repositories.Get(ctx, name)
	if err != nil {
		return report, err
	}
	report.OtherInstallations, err = repo.OtherInstallations(ctx)
	if err != nil {
		return report, err
	}
	err = repo.Walk(ctx, func(file repository.File) error {
		if file.NeedsMove {
			report.FilesToMove++
		}
		key := keys.Parse(file.Key)
		if key.Class == keys.AbsenceMarker {
			return nil // The gateway writes a marker after the deletion, so it would distort LastUsed.
		}
		return totals.add(ctx, protocol.Leftover{
			Namespace: key.Namespace,
			UID:       file.NamespaceUID,
			Files:     1,
			Bytes:     file.Size,
			LastUsed:  file.Modified,
		})
	})
	return report, err
}

// examineHistory adds the records in history to totals.
func (g *Gateway) examineHistory(ctx context.Context, totals leftoverTotals) error {
	return g.forEachHistoryUsage(ctx, func(_ *database.Database, usage database.Usage) error {
		return totals.add(ctx, protocol.Leftover{
			Namespace: usage.Namespace,
			UID:       usage.NamespaceUID,
			Records:   usage.Records,
			LastUsed:  usage.LastFinished,
		})
	})
}

// forEachHistoryUsage calls visit for each namespace that has records and that the gateway serves, whether or not the
// namespace still exists.
func (g *Gateway) forEachHistoryUsage(ctx context.Context, visit func(*database.Database, database.Usage) error) error {
	if g.recorder == nil {
		return nil
	}
	db, err := g.recorder.Database()
	if err != nil {
		return err
	}
	usages, err := db.ListUsage(ctx)
	if err != nil {
		return err
	}
	for _, usage := range usages {
		if !g.namespaces.Serves(usage.Namespace) {
			continue
		}
		if err := visit(db, usage); err != nil {
			return err
		}
	}
	return nil
}

// leftoverTotals adds up the data of each deleted namespace.
type leftoverTotals struct {
	namespaces *namespaces.Snapshot
	// byNamespace is keyed by protocol.NamespaceDecisionKey.
	byNamespace map[string]protocol.Leftover
}

// add adds some data to the total of the namespace that owns it, unless that namespace exists.
func (t leftoverTotals) add(ctx context.Context, data protocol.Leftover) error {
	owner, err := t.namespaces.DataOwner(ctx, data.Namespace, data.UID)
	if err != nil || owner.Exists {
		return err
	}
	key := protocol.NamespaceDecisionKey(owner.Name, owner.UID)
	total := t.byNamespace[key]
	total.Namespace = owner.Name
	total.UID = owner.UID
	total.Records += data.Records
	total.Files += data.Files
	total.Bytes += data.Bytes
	if data.LastUsed.After(total.LastUsed) {
		total.LastUsed = data.LastUsed.UTC().Truncate(time.Second)
	}
	t.byNamespace[key] = total
	return nil
}

// sorted returns the totals by name and then by age. The result is never nil, so that its JSON is an array.
func (t leftoverTotals) sorted() []protocol.Leftover {
	totals := slices.AppendSeq([]protocol.Leftover{}, maps.Values(t.byNamespace))
	slices.SortFunc(totals, func(a, b protocol.Leftover) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.LastUsed.Compare(b.LastUsed), cmp.Compare(a.UID, b.UID))
	})
	return totals
}
