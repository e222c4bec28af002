package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const repositoryRoot = "../.."

var (
	inlineCode   = regexp.MustCompile("`[^`\n]*`")
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	// punctuation is what GitHub leaves out when it turns a heading into an anchor.
	punctuation = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

// link is a relative link, with its path resolved from the page that it is on.
type link struct{ path, anchor string }

func findLinks(page Page) []link {
	var links []link
	prose := inlineCode.ReplaceAllString(page.Prose, "code")
	for _, match := range markdownLink.FindAllStringSubmatch(prose, -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		relativePath, anchor, _ := strings.Cut(match[1], "#")
		path := page.Path
		if relativePath != "" {
			path = filepath.Join(filepath.Dir(page.Path), relativePath)
		}
		links = append(links, link{path: path, anchor: anchor})
	}
	return links
}

// findAnchors returns the anchors that GitHub gives to a page's headings. A repeated heading gets -1, -2 and so on.
func findAnchors(page Page) []string {
	var anchors []string
	repeats := map[string]int{}
	for _, heading := range page.Headings {
		slug := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		anchor := slug
		if repeats[slug] > 0 {
			anchor = fmt.Sprintf("%s-%d", slug, repeats[slug])
		}
		repeats[slug]++
		anchors = append(anchors, anchor)
	}
	return anchors
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	pages, err := ReadPages(repositoryRoot)
	g.Expect(err).NotTo(HaveOccurred())
	anchorsByPath := map[string][]string{}
	for _, page := range pages {
		anchorsByPath[page.Path] = findAnchors(page)
	}

	for _, page := range pages {
		for _, link := range findLinks(page) {
			if _, err := os.Stat(link.path); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.Path, link.path)
			} else if link.anchor != "" && !slices.Contains(anchorsByPath[link.path], link.anchor) {
				t.Errorf("%s links to %s#%s, but there is no such heading", page.Path, link.path, link.anchor)
			}
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	pages, err := ReadPages(repositoryRoot)
	g.Expect(err).NotTo(HaveOccurred())
	docs := filepath.Join(repositoryRoot, "docs")
	index, err := ReadPage(filepath.Join(docs, "README.md"))
	g.Expect(err).NotTo(HaveOccurred())
	links := findLinks(index)

	for _, page := range pages {
		belongsInIndex := strings.HasPrefix(page.Path, docs) && page.Path != index.Path
		if belongsInIndex && !slices.Contains(links, link{path: page.Path}) {
			t.Errorf("%s does not list %s", index.Path, page.Path)
		}
	}
}
