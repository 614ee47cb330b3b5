package page

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

// copyCommand presses the first copy button within an element, and returns what the clipboard then holds.
func (b *browser) copyCommand(within string) string {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
		Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted,
	})
	must.Succeed(b.t, err)
	// The page may move under a pointer while it is updated, but it keeps the focus.
	run(b, chromedp.Focus(chromedp.CSS(within+" .copy")))
	b.press(" ")
	b.until(fmt.Sprintf("document.querySelector(%s).textContent === 'Copied'", strconv.Quote(within+" .copy")))
	evaluate[bool](b, "(window.copied = undefined, navigator.clipboard.readText().then(text => { window.copied = text }), true)")
	b.until("window.copied !== undefined")
	return evaluate[string](b, "window.copied")
}

// paste runs a line in a shell that knows nothing of the engine.
func paste(t *testing.T, line string) enginetest.Output {
	t.Helper()
	dir := t.TempDir()
	must.Succeed(t, os.Symlink(enginetest.Binary(t), filepath.Join(dir, "kafka-mirror")))
	return enginetest.RunProgram(t, "/bin/sh", []string{"PATH=" + dir}, "-c", line)
}

// runCommand copies a command from the page and runs it, which must succeed.
func (b *browser) runCommand(within string) {
	b.t.Helper()
	line := b.copyCommand(within)
	if out := paste(b.t, line); out.ExitCode != 0 {
		b.t.Fatalf("%s: %+v", line, out)
	}
}
