package page

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/child"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

var screenshots = flag.String("screenshots", "", "a `folder` in which to save pictures of the page")

// browser is a Chromium with one tab, which can reach only loopback.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	errors []string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; `scripts/need chromium` installs it", err)
	}
	profile, remove, err := child.TempDir("chromium-")
	must.Succeed(t, err)
	t.Cleanup(remove)
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.UserDataDir(profile), chromedp.DisableGPU, chromedp.WindowSize(1200, 900),
		chromedp.WSURLReadTimeout(kafkatest.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("disable-lcd-text", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		release()
		listening.Wait()
	})
	must.Succeed(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.errors = append(b.errors, fmt.Sprint(message))
			b.mu.Unlock()
		}
	})
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, kafkatest.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must.Succeed(b.t, err)
	return result
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression))
}

func (b *browser) open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, "document.querySelectorAll("+strconv.Quote(selector)+").length")
}

// shows waits until the elements' text holds all that is wanted, with each run of white space as one space.
func (b *browser) shows(selector string, wanted ...string) {
	b.t.Helper()
	kafkatest.Eventually(b.t, "the page shows "+strings.Join(wanted, ", "), func() error {
		// This fails while the tab goes from one document to the next.
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](
			"[...document.querySelectorAll("+strconv.Quote(selector)+")].map(e => e.innerText).join(' ')"))
		if err != nil {
			return err
		}
		text = strings.Join(strings.Fields(text), " ")
		if slices.ContainsFunc(wanted, func(part string) bool { return !strings.Contains(text, part) }) {
			return fmt.Errorf("%s reads %.3000q", selector, text)
		}
		return nil
	})
}

// until waits for an expression to be true.
func (b *browser) until(expression string) {
	b.t.Helper()
	kafkatest.Eventually(b.t, expression, func() error {
		if !evaluate[bool](b, expression) {
			return fmt.Errorf("the page reads %.3000q", evaluate[string](b, "document.body.innerText"))
		}
		return nil
	})
}

func (b *browser) photograph(name string) {
	b.t.Helper()
	if *screenshots != "" {
		must.Succeed(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), run(b, chromedp.CaptureScreenshot()), 0o644))
	}
}

// phone is the width of a common one.
const phone = 390

// photographBoth takes a picture in a desktop's window and one in a phone's, which the page must fit.
func (b *browser) photographBoth(name string) {
	b.t.Helper()
	b.resize(phone, 1900)
	b.photograph(name + "-phone")
	b.resize(1200, 1000)
	b.photograph(name)
}

func (b *browser) resize(width, height int64) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, height))
	b.until(fmt.Sprintf("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", width))
}

// assertQuiet fails for anything in the console: an exception, a missing file or a breach of the page's policy.
func (b *browser) assertQuiet() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.errors) > 0 {
		b.t.Errorf("the console holds %q", b.errors)
	}
}

// answerPrompt plays a user who gives the password at the browser's first prompt, and cancels any other.
func (b *browser) answerPrompt(password string) {
	b.t.Helper()
	ctx, cancel := context.WithCancel(b.ctx)
	requests, prompts := chromedp.Events(ctx, fetch.RequestPaused), chromedp.Events(ctx, fetch.AuthRequired)
	var answering sync.WaitGroup
	b.t.Cleanup(func() {
		cancel()
		answering.Wait()
	})
	// An answer fails if the page has dropped its request.
	answering.Go(func() {
		for request := range requests {
			_, _ = chromedp.Call(ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID})
		}
	})
	answering.Go(func() {
		answer := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseProvideCredentials, Username: "anyone", Password: password}
		for prompt := range prompts {
			_, _ = chromedp.Call(ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: prompt.RequestID, AuthChallengeResponse: answer})
			answer = &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth}
		}
	})
	_, err := chromedp.Call(ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	must.Succeed(b.t, err)
}
