// Package markdown reads the parts of a page that tests hold against the code.
package markdown

import (
	"os"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is a Markdown file, as GitHub reads it.
type Page struct {
	Headings []string // as they are written, without the #
	Blocks   []Block
	Spans    []string // inline code
	Links    []string // the destinations of links and images
}

// Block is a fenced block of code.
type Block struct {
	Heading  string // the nearest above it
	Language string
	Text     string
}

// Read reads the page at path.
func Read(path string) (Page, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return Page{}, err
	}
	var page Page
	var heading string
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			heading = string(node.Lines().Value(source))
			page.Headings = append(page.Headings, heading)
		case *ast.FencedCodeBlock:
			page.Blocks = append(page.Blocks, Block{heading, string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, spanText(node, source))
		case *ast.Link:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(node.Destination))
		}
		return ast.WalkContinue, nil
	})
	return page, err
}

func spanText(span *ast.CodeSpan, source []byte) string {
	var code []byte
	for child := span.FirstChild(); child != nil; child = child.NextSibling() {
		if part, ok := child.(*ast.Text); ok {
			code = append(code, part.Value(source)...)
		}
	}
	return strings.ReplaceAll(string(code), "\n", " ")
}

// Code returns the text of each block in a language under a heading.
func (p Page) Code(heading, language string) []string {
	var texts []string
	for _, block := range p.Blocks {
		if block.Heading == heading && block.Language == language {
			texts = append(texts, block.Text)
		}
	}
	return texts
}
