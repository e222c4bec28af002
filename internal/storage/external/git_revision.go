package external

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	gittransport "github.com/go-git/go-git/v5/plumbing/transport"
)

// fetchedRef keeps a commit that is on no branch or tag.
const fetchedRef = "refs/windlass/revision"

var commitPattern = regexp.MustCompile(`^[0-9a-fA-F]{4,40}$`)

// fetchRevision returns the revision's commit, and its branch if it is one.
func (c clone) fetchRevision(ctx context.Context, revision string) (plumbing.Hash, plumbing.ReferenceName, error) {
	revision = cmp.Or(revision, plumbing.HEAD.String())
	refs, err := c.origin.ListContext(ctx, &git.ListOptions{Auth: c.auth})
	if errors.Is(err, gittransport.ErrEmptyRemoteRepository) {
		return plumbing.ZeroHash, "", fmt.Errorf("%w: the repository is empty", noRevision(revision))
	}
	if err != nil {
		return plumbing.ZeroHash, "", err
	}
	// A whole hash pins the content, so a branch of the same name must not stand in for it.
	if name := findRef(refs, revision); name != "" && !plumbing.IsHash(revision) {
		commit, err := c.fetchRef(ctx, name)
		if !name.IsBranch() {
			name = ""
		}
		return commit, name, err
	}
	if !commitPattern.MatchString(revision) {
		return plumbing.ZeroHash, "", noRevision(revision)
	}
	if err := c.fetchCommit(ctx, refs, revision); err != nil {
		return plumbing.ZeroHash, "", err
	}
	commit, err := c.findCommit(strings.ToLower(revision))
	return commit, "", err
}

func noRevision(revision string) error {
	return fmt.Errorf("revision %q: %w", revision, ErrNotFound)
}

// findRef returns the full name that git would take revision for, or "".
func findRef(refs []*plumbing.Reference, revision string) plumbing.ReferenceName {
	for _, rule := range plumbing.RefRevParseRules {
		name := plumbing.ReferenceName(fmt.Sprintf(rule, revision))
		if i := slices.IndexFunc(refs, func(ref *plumbing.Reference) bool { return ref.Name() == name }); i >= 0 {
			return cmp.Or(refs[i].Target(), name)
		}
	}
	return ""
}

func (c clone) fetchRef(ctx context.Context, name plumbing.ReferenceName) (plumbing.Hash, error) {
	local := plumbing.ReferenceName(fetchedRef)
	if branch, ok := strings.CutPrefix(name.String(), "refs/heads/"); ok {
		local = plumbing.NewRemoteReferenceName(git.DefaultRemoteName, branch)
	} else if name.IsTag() {
		local = name
	}
	if err := c.fetch(ctx, c.depth, config.RefSpec("+"+name+":"+local)); err != nil {
		return plumbing.ZeroHash, err
	}
	ref, err := c.repo.Reference(local, true)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	found, err := c.repo.Object(plumbing.AnyObject, ref.Hash())
	for err == nil {
		tag, annotated := found.(*object.Tag)
		if !annotated {
			return found.ID(), nil
		}
		found, err = tag.Object()
	}
	return plumbing.ZeroHash, err
}

// fetchCommit asks for just the commit where the protocol and the server allow it, and else for everything.
func (c clone) fetchCommit(ctx context.Context, refs []*plumbing.Reference, revision string) error {
	if !plumbing.IsHash(revision) {
		return c.fetch(ctx, 0)
	}
	hash := plumbing.NewHash(revision)
	err := c.fetch(ctx, c.depth, config.RefSpec("+"+hash.String()+":"+fetchedRef))
	tip := slices.IndexFunc(refs, func(ref *plumbing.Reference) bool { return ref.Hash() == hash })
	if errors.Is(err, git.ErrExactSHA1NotSupported) && tip >= 0 {
		// The ref may have moved on since it was listed.
		if commit, err := c.fetchRef(ctx, refs[tip].Name()); err != nil || commit == hash {
			return err
		}
	}
	// The protocol has only these words for a commit that the server will not give.
	if errors.Is(err, git.ErrExactSHA1NotSupported) || (err != nil && strings.Contains(err.Error(), "not our ref")) {
		return c.fetch(ctx, 0)
	}
	return err
}

// findCommit is in place of ResolveRevision, which takes the first of several commits that start alike.
func (c clone) findCommit(prefix string) (plumbing.Hash, error) {
	wholeBytes, err := hex.DecodeString(prefix[:len(prefix)/2*2])
	if err != nil {
		return plumbing.ZeroHash, err
	}
	hashes, err := c.store.HashesWithPrefix(wholeBytes)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	hashes = slices.DeleteFunc(hashes, func(hash plumbing.Hash) bool {
		_, err := c.repo.CommitObject(hash)
		return err != nil || !strings.HasPrefix(hash.String(), prefix)
	})
	switch len(hashes) {
	case 0:
		return plumbing.ZeroHash, noRevision(prefix)
	case 1:
		return hashes[0], nil
	}
	return plumbing.ZeroHash, fmt.Errorf("revision %q: several commits start so; give more of the hash", prefix)
}
