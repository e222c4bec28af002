package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repository"
)

// reportStorage tells a reader of all namespaces what deleted namespaces and other installations have left.
func (g *Gateway) reportStorage(w http.ResponseWriter, r *http.Request, from caller) error {
	if !from.reader {
		return protocol.Errorf(http.StatusForbidden,
			"the report is read with a token of the account %s, for the audience %s",
			protocol.ReaderAccount, protocol.HistoryAudience(""))
	}
	ctx := r.Context()
	id, err := g.settings.ID(ctx)
	if err != nil {
		return err
	}
	report := protocol.StorageReport{Installation: id, Repositories: []protocol.RepositoryReport{}}
	found := leftovers{namespaces: g.namespaces.Snapshot(), byKey: map[string]protocol.Leftover{}}
	for _, name := range g.repositories.Names() {
		state, err := g.examineRepository(ctx, name, found)
		if err != nil {
			report.Errors = append(report.Errors, fmt.Sprintf("repository %s: %v", name, err))
		}
		report.Repositories = append(report.Repositories, state)
	}
	if err := g.examineHistory(ctx, found); err != nil {
		report.Errors = append(report.Errors, fmt.Sprintf("history: %v", err))
	}
	report.Leftovers = found.sorted()
	reply(w, http.StatusOK, report)
	return nil
}

func (g *Gateway) examineRepository(ctx context.Context, name string, found leftovers) (protocol.RepositoryReport, error) {
	state := protocol.RepositoryReport{Name: name}
	whole, err := g.repositories.Get(ctx, name)
	if err != nil {
		return state, err
	}
	state.OtherInstallations, err = whole.OtherInstallations(ctx)
	if err != nil {
		return state, err
	}
	err = whole.Walk(ctx, func(file repository.File) error {
		if file.NeedsMove {
			state.FilesToMove++
		}
		key := keys.Parse(file.Key)
		if key.Class == keys.AbsenceMarker {
			return nil
		}
		return found.add(ctx, protocol.Leftover{
			Namespace: key.Namespace, UID: file.NamespaceUID, Files: 1, Bytes: file.Size, LastUsed: file.Modified,
		})
	})
	return state, err
}

func (g *Gateway) examineHistory(ctx context.Context, found leftovers) error {
	return g.eachUsage(ctx, func(_ *database.Database, usage database.Usage) error {
		return found.add(ctx, protocol.Leftover{
			Namespace: usage.Namespace, UID: usage.NamespaceUID, Records: usage.Records, LastUsed: usage.LastFinished,
		})
	})
}

// discardRecords deletes the records of the deleted namespaces that an administrator has discarded.
func (g *Gateway) discardRecords(ctx context.Context) error {
	decisions := g.namespaces.Decisions()
	if len(decisions) == 0 {
		return nil
	}
	snapshot := g.namespaces.Snapshot()
	return g.eachUsage(ctx, func(database *database.Database, usage database.Usage) error {
		if !decisions.IsDiscarded(usage.Namespace, decisions.OwnerUID(usage.Namespace, usage.NamespaceUID)) {
			return nil
		}
		namespace, err := snapshot.DataOwner(ctx, usage.Namespace, usage.NamespaceUID)
		if err != nil || namespace.Exists {
			return err
		}
		return database.DeleteNamespace(ctx, namespace)
	})
}

// eachUsage visits each served namespace that has records, existing or not.
func (g *Gateway) eachUsage(ctx context.Context, visit func(*database.Database, database.Usage) error) error {
	if g.recorder == nil {
		return nil
	}
	database, err := g.recorder.Database()
	if err != nil {
		return err
	}
	usages, err := database.ListUsage(ctx)
	if err != nil {
		return err
	}
	for _, usage := range usages {
		if !g.namespaces.Serves(usage.Namespace) {
			continue
		}
		if err := visit(database, usage); err != nil {
			return err
		}
	}
	return nil
}

// leftovers adds up what each deleted namespace has left.
type leftovers struct {
	namespaces *namespaces.Snapshot
	byKey      map[string]protocol.Leftover
}

// add counts a part for the namespace that holds it, unless that namespace exists.
func (l leftovers) add(ctx context.Context, part protocol.Leftover) error {
	holder, err := l.namespaces.DataOwner(ctx, part.Namespace, part.UID)
	if err != nil || holder.Exists {
		return err
	}
	key := protocol.NamespaceDecisionKey(holder.Name, holder.UID)
	sum := l.byKey[key]
	sum.Namespace, sum.UID = holder.Name, holder.UID
	sum.Records += part.Records
	sum.Files += part.Files
	sum.Bytes += part.Bytes
	if part.LastUsed.After(sum.LastUsed) {
		sum.LastUsed = part.LastUsed.UTC().Truncate(time.Second)
	}
	l.byKey[key] = sum
	return nil
}

func (l leftovers) sorted() []protocol.Leftover {
	all := make([]protocol.Leftover, 0, len(l.byKey))
	for _, leftover := range l.byKey {
		all = append(all, leftover)
	}
	slices.SortFunc(all, func(a, b protocol.Leftover) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.LastUsed.Compare(b.LastUsed), cmp.Compare(a.UID, b.UID))
	})
	return all
}
