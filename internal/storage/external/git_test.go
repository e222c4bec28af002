package external

import (
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/stores"
)

var gitEnv = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_AUTHOR_DATE=2020-01-01T00:00:00Z",
	"GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z"}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Env = dir, gitEnv
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// gitOrigin is a repository. Its default branch, trunk, has the commits one, two and three; topic/x and
// a pull request each add one commit on top of commit two.
type gitOrigin struct {
	dir     string
	commits map[string]string
}

func checkoutOf(version string) tree {
	return tree{
		"version":  version,
		"bin/run":  "#!/bin/sh",
		"link":     "-> bin/run",
		"absolute": "-> /opt/tool",
		"large":    strings.Repeat("x", gitLargeObject+1),
	}
}

func newGitOrigin(t *testing.T) gitOrigin {
	s := gitOrigin{checkoutOf("").write(t), map[string]string{}}
	commit := func(version string) {
		must(t, os.WriteFile(filepath.Join(s.dir, "version"), []byte(version), 0o644))
		runGit(t, s.dir, "add", ".")
		runGit(t, s.dir, "commit", "-m", version)
		s.commits[version] = runGit(t, s.dir, "rev-parse", "HEAD")
	}
	runGit(t, s.dir, "init", "--initial-branch=trunk")
	commit("one")
	runGit(t, s.dir, "tag", "-a", "v1", "-m", "v1")
	commit("two")
	runGit(t, s.dir, "checkout", "-b", "topic/x")
	commit("topic")
	runGit(t, s.dir, "tag", "light")
	runGit(t, s.dir, "checkout", "--detach", "trunk")
	commit("pull")
	runGit(t, s.dir, "update-ref", "refs/pull/1/head", "HEAD")
	runGit(t, s.dir, "checkout", "trunk")
	commit("three")
	return s
}

func gitBackend(t *testing.T, root string) http.HandlerFunc {
	program, err := exec.LookPath("git")
	must(t, err)
	return (&cgi.Handler{Path: program, Args: []string{"http-backend"},
		Env: append([]string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}, gitEnv...)}).ServeHTTP
}

func gitLocation(address, revision string, depth int32) *v1alpha1.Location {
	return &v1alpha1.Location{Git: &v1alpha1.GitLocation{URL: address, Revision: revision, Depth: depth}}
}

func expectGit(t *testing.T, dir, want string, args ...string) {
	t.Helper()
	if got := runGit(t, dir, args...); got != want {
		t.Errorf("git %s: got %q, want %q", args, got, want)
	}
}

func TestGitRevisions(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes many clones")
	}
	s := newGitOrigin(t)
	address := serve(t, gitBackend(t, s.dir)) + "/.git"
	const detached = "## HEAD (no branch)"
	for name, test := range map[string]struct {
		revision                 string
		depth                    int32
		byHash                   string
		version, commits, status string
	}{
		"the default branch":          {"", 0, "false", "three", "3", "## trunk...origin/trunk"},
		"the default branch, shallow": {"", 2, "false", "three", "2", "## trunk...origin/trunk"},
		"a branch":                    {"topic/x", 1, "false", "topic", "1", "## topic/x...origin/topic/x"},
		"a branch's full name": {
			"refs/heads/topic/x", 0, "false", "topic", "3", "## topic/x...origin/topic/x",
		},
		"an annotated tag":               {"v1", 0, "false", "one", "1", detached},
		"an annotated tag, shallow":      {"v1", 1, "false", "one", "1", detached},
		"a light tag":                    {"light", 1, "false", "topic", "1", detached},
		"a pull request":                 {"refs/pull/1/head", 0, "false", "pull", "3", detached},
		"a commit":                       {s.commits["two"], 0, "false", "two", "2", detached},
		"a short commit":                 {strings.ToUpper(s.commits["two"][:7]), 1, "false", "two", "2", detached},
		"a commit at a ref's tip":        {s.commits["pull"], 1, "false", "pull", "1", detached},
		"a commit not given alone":       {s.commits["two"], 1, "false", "two", "2", detached},
		"a commit given alone":           {s.commits["two"], 1, "true", "two", "1", detached},
		"a commit given alone, in depth": {s.commits["pull"], 0, "true", "pull", "3", detached},
	} {
		t.Run(name, func(t *testing.T) {
			runGit(t, s.dir, "config", "uploadpack.allowReachableSHA1InWant", test.byHash)
			dir := expectFetch(t, gitLocation(address, test.revision, test.depth), "", checkoutOf(test.version))
			expectGit(t, dir, s.commits[test.version], "rev-parse", "HEAD")
			expectGit(t, dir, test.commits, "rev-list", "--count", "HEAD")
			expectGit(t, dir, test.status, "status", "--short", "--branch")
			expectGit(t, dir, "", "fsck", "--no-dangling")
			if test.depth == 0 {
				expectGit(t, dir, "light\nv1", "tag")
				expectGit(t, dir, s.commits["topic"], "rev-parse", "origin/topic/x")
			}
		})
	}
	for _, byHash := range []string{"false", "true"} {
		runGit(t, s.dir, "config", "uploadpack.allowReachableSHA1InWant", byHash)
		revisions := []string{"nowhere", "refs/pull/2/head", "trunk~1", "refs/*", "abcdef1", strings.Repeat("a", 40)}
		for _, revision := range revisions {
			_, err := fetch(t, gitLocation(address, revision, 1), "")
			expectNotFound(t, err, `revision "`+revision+`"`)
		}
	}
	runGit(t, s.dir, "branch", s.commits["two"], "trunk")
	expectFetch(t, gitLocation(address, s.commits["two"], 0), "", checkoutOf("two"))
}

func TestGitAmbiguousCommit(t *testing.T) {
	dir := t.TempDir()
	runGit(t, dir, "init", "--bare", "--initial-branch=trunk")
	load := exec.CommandContext(t.Context(), "git", "fast-import", "--quiet")
	load.Dir, load.Env = dir, gitEnv
	const emptyCommit = "commit refs/heads/trunk\ncommitter a <a@example.com> 1 +0000\ndata 0\n"
	load.Stdin = strings.NewReader(strings.Repeat(emptyCommit, 1000))
	must(t, load.Run())
	seen, twice := map[string]bool{}, ""
	for hash := range strings.Lines(runGit(t, dir, "rev-list", "trunk")) {
		if seen[hash[:4]] {
			twice = hash[:4]
		}
		seen[hash[:4]] = true
	}
	_, err := fetch(t, gitLocation(serve(t, gitBackend(t, dir)), twice, 0), "")
	expectFailure(t, err, "give more of the hash")
}

func TestGitSubmodulesStayEmpty(t *testing.T) {
	dir := tree{"a": "text"}.write(t)
	runGit(t, dir, "init")
	runGit(t, dir, "add", ".")
	runGit(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("a", 40)+",module")
	runGit(t, dir, "commit", "-m", "one")
	expectFetch(t, gitLocation(serve(t, gitBackend(t, dir))+"/.git", "", 0), "", tree{"a": "text", "module/": ""})
}

func TestGitWithNothingThere(t *testing.T) {
	root := t.TempDir()
	runGit(t, root, "init", "--bare", "empty.git")
	address := serve(t, gitBackend(t, root))
	_, err := fetch(t, gitLocation(address+"/empty.git", "trunk", 0), "")
	expectNotFound(t, err, `revision "trunk"`)
	_, err = fetch(t, gitLocation(address+"/missing.git", "", 0), "")
	expectFailure(t, err, "repository not found")
}

func TestGitLogin(t *testing.T) {
	backend := gitBackend(t, newGitOrigin(t).dir)
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if username, password, _ := r.BasicAuth(); username == "" || password != secretValue {
			http.Error(w, password+" is wrong", http.StatusUnauthorized)
			return
		}
		backend(w, r)
	}) + "/.git"
	for _, test := range []struct{ address, secretDir string }{
		{address, stores.SecretDir(t, map[string]string{"username": "u", "password": secretValue + "\n"})},
		{address, stores.SecretDir(t, map[string]string{"token": secretValue})},
		{strings.Replace(address, "//", "//u:"+secretValue+"@", 1), ""},
	} {
		dir := expectFetch(t, gitLocation(test.address, "", 1), test.secretDir, checkoutOf("three"))
		expectGit(t, dir, address, "remote", "get-url", "origin")
	}
	for _, address := range []string{address, strings.Replace(address, "//", "//u:not-"+secretValue+"@", 1)} {
		_, err := fetch(t, gitLocation(address, "", 0), "")
		expectFailure(t, err, "authentication required")
	}
}

func TestGitFaultsThatClear(t *testing.T) {
	backend := gitBackend(t, newGitOrigin(t).dir)
	var packs atomic.Int32
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			backend(w, r)
			return
		}
		switch packs.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			whole := httptest.NewRecorder()
			backend(whole, r)
			maps.Copy(w.Header(), whole.Header())
			cutShort(w, whole.Body.Bytes()[:whole.Body.Len()/2])
		default:
			backend(w, r)
		}
	})
	expectFetch(t, gitLocation(address+"/.git", "", 0), "", checkoutOf("three"))
}

func TestGitAddressesThatAreRefused(t *testing.T) {
	dir := t.TempDir()
	addresses := []string{
		"",
		dir,
		"file://" + dir,
		"../repo",
		"git://127.0.0.1/repo",
		"ssh://u:" + secretValue + "@127.0.0.1/repo",
		"http://u:" + secretValue + "@127.0.0.1:port/",
	}
	for _, address := range addresses {
		_, err := fetch(t, gitLocation(address, "", 0), "")
		expectFailure(t, err, "url: it must be like")
	}
}
