package manual_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryRelativeLinkAndAnchorResolves(t *testing.T) {
	t.Parallel()
	for _, p := range pages(t) {
		for _, link := range p.links {
			if _, err := follow(t, p.path, link.text); err != nil {
				t.Errorf("%s: %v", link.place, err)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	t.Parallel()
	linked := map[string]bool{}
	for _, link := range parsePage(t, readme, read(t, readme)).links {
		target, _ := follow(t, readme, link.text)
		linked[target] = true
	}
	for _, name := range files(t, ".md") {
		if strings.HasPrefix(name, "docs/") && !linked[name] {
			t.Errorf("add %s to the README's table of pages", name)
		}
	}
}

func TestBrokenLinksAreNoticed(t *testing.T) {
	t.Parallel()
	for link, want := range map[string]string{
		"../../README.md#limits":   "",
		"../../examples":           "",
		"https://example.com/a#b":  "",
		"README.md":                "leads to no file",
		"../../../README.md":       "leads to no file",
		"../../README.md#limit":    "has no such anchor",
		"#no-such-heading":         "has no such anchor",
		"../../examples#no-anchor": "has no such anchor",
	} {
		p := parsePage(t, "docs/manual/offsets.md", "| Page |\n|---|\n| [text]("+link+") |\n")
		_, err := follow(t, p.path, p.links[0].text)
		wantFault(t, link, err, want)
	}
}

// follow returns the file that a link leads to, or nothing if it is on another site.
func follow(t *testing.T, from, link string) (string, error) {
	t.Helper()
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return "", err
	}
	target := from
	if address.Path != "" {
		target = path.Join(path.Dir(from), address.Path)
	}
	if _, err := fs.Stat(checkout, target); err != nil {
		return "", fmt.Errorf("%s leads to no file: %w", link, err)
	}
	if address.Fragment != "" && (path.Ext(target) != ".md" || !slices.Contains(anchors(parsePage(t, target, read(t, target))), address.Fragment)) {
		return "", fmt.Errorf("%s: %s has no such anchor", link, target)
	}
	return target, nil
}

var (
	htmlAnchor  = regexp.MustCompile(`<a id="([^"]+)"`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns those that GitHub gives a page.
func anchors(p page) []string {
	var all []string
	for _, heading := range p.headings {
		base := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		anchor := base
		for repeat := 1; slices.Contains(all, anchor); repeat++ {
			anchor = fmt.Sprintf("%s-%d", base, repeat)
		}
		all = append(all, anchor)
	}
	for _, match := range htmlAnchor.FindAllStringSubmatch(p.html, -1) {
		all = append(all, match[1])
	}
	return all
}
