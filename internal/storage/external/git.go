package external

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	gittransport "github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	gitCacheSize = 16 * cache.MiByte
	// gitLargeObject is the size from which a file is checked out as a stream.
	gitLargeObject = 1 << 20
)

// Azure DevOps serves only clients that offer multi_ack. go-git leaves it out because it cannot use it to
// negotiate what it already has, and a new repository has nothing.
func init() {
	gittransport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

// clone is a repository that is being filled from its origin.
type clone struct {
	repo   *git.Repository
	store  *filesystem.Storage
	origin *git.Remote
	auth   gittransport.AuthMethod
	depth  int
}

func fetchGit(ctx context.Context, loc *v1alpha1.Location, s secret, target string) error {
	if loc.Git.Depth < 0 {
		return errors.New("depth: it cannot be negative")
	}
	address, auth, err := gitRemote(loc.Git.URL, s)
	if err != nil {
		return err
	}
	if err := os.Mkdir(target, 0o755); err != nil {
		return err
	}
	c := clone{auth: auth, depth: int(loc.Git.Depth)}
	c.store = filesystem.NewStorageWithOptions(osfs.New(filepath.Join(target, git.GitDirName)),
		cache.NewObjectLRU(gitCacheSize), filesystem.Options{LargeObjectThreshold: gitLargeObject})
	defer c.store.Close()
	// The default file system would put target in front of each absolute link.
	if c.repo, err = git.Init(c.store, osfs.New(target, osfs.WithBoundOS())); err != nil {
		return err
	}
	if c.origin, err = c.repo.CreateRemote(&config.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{address}}); err != nil {
		return err
	}
	commit, branch, err := c.fetchRevision(ctx, loc.Git.Revision)
	if err != nil {
		return explainGit(err)
	}
	return c.checkOut(commit, branch)
}

// checkOut leaves HEAD on branch, or detached if that is "".
func (c clone) checkOut(commit plumbing.Hash, branch plumbing.ReferenceName) error {
	tree, err := c.repo.Worktree()
	if err != nil {
		return err
	}
	if err := tree.Checkout(&git.CheckoutOptions{Hash: commit, Branch: branch, Create: branch != "", Force: true}); err != nil || branch == "" {
		return err
	}
	name := strings.TrimPrefix(branch.String(), "refs/heads/")
	return c.repo.CreateBranch(&config.Branch{Name: name, Remote: git.DefaultRemoteName, Merge: branch})
}

// fetch gets specs to the given depth. Without one, it gets every branch and tag too, as `git clone` does.
func (c clone) fetch(ctx context.Context, depth int, specs ...config.RefSpec) error {
	options := &git.FetchOptions{Auth: c.auth, Depth: depth, RefSpecs: specs, Tags: git.NoTags}
	if depth == 0 {
		options.RefSpecs = append(options.RefSpecs, c.origin.Config().Fetch...)
		options.Tags = git.AllTags
	}
	if err := c.origin.FetchContext(ctx, options); !errors.Is(err, git.NoErrAlreadyUpToDate) {
		return err
	}
	return nil
}

// explainGit marks the failures that may clear, and drops what a server wrote with a refusal, which may repeat the login.
func explainGit(err error) error {
	for _, refusal := range []error{gittransport.ErrAuthenticationRequired, gittransport.ErrAuthorizationFailed, gittransport.ErrRepositoryNotFound} {
		if errors.Is(err, refusal) {
			return fmt.Errorf("%w; check url and secretRef", refusal)
		}
	}
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	if answer, ok := errors.AsType[*githttp.Err](err); ok {
		return checkStatus(answer.StatusCode())
	}
	if _, broken := errors.AsType[*net.OpError](err); broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return passingError{err}
	}
	return err
}
