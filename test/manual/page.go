// Package manual lets tests follow the pages under docs/ as a reader would. The tests of internal/cli and test/e2e
// use it to run the tutorial, and its own tests check the links between pages.
//
// A page that a test follows uses its code blocks like this:
//
//   - A yaml block whose first line is "# NAME" is the file NAME.
//   - A yaml block whose first line is "# NAME, continued" is added to the end of that file.
//   - A console block has commands, each after "$ ", and under each command some of the lines that it prints.
//     A command must exit with 0, unless it is followed by "$ echo $?" and another code.
//   - Every other block, such as an sh block, is only for the reader.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Page is a Markdown file, divided into its code blocks and the rest.
type Page struct {
	Path string
	// Prose is the text outside the code blocks.
	Prose string
	// Headings holds the text of the headings of all levels, in order.
	Headings []string
	Blocks   []Block
}

// Block is a fenced code block.
type Block struct {
	// Section is the last second-level heading above the block.
	Section string
	// Line is the number of the line that opens the block.
	Line     int
	Language string
	Text     string
}

var headingLine = regexp.MustCompile(`^(#+) (.+)`)

// ReadPage reads one Markdown file.
func ReadPage(path string) (Page, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Page{}, fmt.Errorf("reading a page: %w", err)
	}
	return parsePage(path, string(text)), nil
}

// ReadPages reads the pages at the top of the repository at root, and every page under docs/.
func ReadPages(root string) ([]Page, error) {
	paths := []string{
		filepath.Join(root, "README.md"),
		filepath.Join(root, "CHANGELOG.md"),
		filepath.Join(root, "CONTRIBUTING.md"),
	}
	err := filepath.WalkDir(filepath.Join(root, "docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pages: %w", err)
	}
	pages := make([]Page, len(paths))
	for i, path := range paths {
		pages[i], err = ReadPage(path)
		if err != nil {
			return nil, err
		}
	}
	return pages, nil
}

func parsePage(path, text string) Page {
	page := Page{Path: path}
	var (
		prose, code strings.Builder
		section     string
		openBlock   *Block
		lineNumber  int
	)
	for line := range strings.Lines(text) {
		lineNumber++
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && openBlock == nil:
			openBlock = &Block{Section: section, Line: lineNumber, Language: language}
		case isFence:
			openBlock.Text = code.String()
			page.Blocks = append(page.Blocks, *openBlock)
			openBlock = nil
			code.Reset()
		case openBlock != nil:
			code.WriteString(line)
		default:
			prose.WriteString(line)
			heading := headingLine.FindStringSubmatch(line)
			if heading == nil {
				continue
			}
			page.Headings = append(page.Headings, heading[2])
			if heading[1] == "##" {
				section = heading[2]
			}
		}
	}
	page.Prose = prose.String()
	return page
}

var fileComment = regexp.MustCompile(`^# ([\w-]+\.yaml)(, continued)?\n`)

// File returns the name of the file that the block shows, or "" if it shows none. It also reports whether the block
// continues an earlier block of the same file.
func (b Block) File() (name string, isContinued bool) {
	comment := fileComment.FindStringSubmatch(b.Text)
	if b.Language != "yaml" || comment == nil {
		return "", false
	}
	return comment[1], comment[2] != ""
}

// Manifests returns the page's yaml blocks that are complete manifests of Windlass's kinds. A block that continues a
// file is returned with the earlier parts of that file in front of it.
func (p Page) Manifests() []Block {
	var manifests []Block
	files := map[string]string{}
	for _, block := range p.Blocks {
		name, isContinued := block.File()
		if isContinued {
			block.Text = files[name] + block.Text
		}
		files[name] = block.Text
		if block.Language == "yaml" && strings.Contains("\n"+block.Text, "\napiVersion: windlass.dev/") {
			manifests = append(manifests, block)
		}
	}
	return manifests
}
