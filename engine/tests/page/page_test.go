package page

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	statuspage "github.com/kafka-mirror/terraform-provider-kafka/engine/internal/httpapi/page"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

func TestThePageFitsEachThemeAndWindow(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	b.open(newStage(t, example()...).url)
	b.shows("h1", "east-to-west: "+sourceLost)
	b.shows("#mirror-north-to-west", "A failover works now", "MIRRORING 96", "Groups", "Write-protected")
	b.shows("#mirror-south-to-west", "Needs attention: 1 partition is FAILED", "FAILED 1", "LOG_ALIGNMENT 1", "may be higher",
		"Fix:", "kafka-mirror recover --mirror south-to-west --topics inventory --rebuild --endpoint http://127.0.0.1:")
	b.shows("#rows", "filling: 31,000,000 of 48,000,000 offsets, about 4 s to go")
	for _, look := range []struct {
		name, theme   string
		width, height int64
	}{{"light", "light", 1200, 1080}, {"dark", "dark", 1200, 2000}, {"narrow", "light", 340, 2600}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.theme}},
		})
		must.Succeed(t, err)
		b.resize(look.width, look.height)
		b.until(fmt.Sprintf(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 === %t`, look.theme == "dark"))
		b.photograph(look.name)
	}
	b.assertQuiet()
}

func TestAPhoneShowsAPartitionsOffsetsAndHasControlsThatCanBeTapped(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	b.resize(phone, 844)
	b.open(newStage(t, example()...).url)
	run(b, chromedp.Focus(chromedp.CSS("#q")))
	b.press("orders-23")
	b.shows("#range", "1–1 of 1")
	b.shows("#rows", "orders-23", "48,478,181", "48,478,129")
	if outside := evaluate[[]string](b, `[...document.querySelectorAll("#rows td, .command code")].
		filter(e => e.checkVisibility() && e.getBoundingClientRect().right > innerWidth).map(e => e.innerText)`); len(outside) > 0 {
		t.Errorf("these are cut off: %q", outside)
	}
	if small := evaluate[[]string](b, `[...document.querySelectorAll("a:not(.skip), button, input, select, summary")].
		filter(e => e.checkVisibility() && Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => e.outerHTML)`); len(small) > 0 {
		t.Errorf("these are smaller than 44 pixels: %q", small)
	}
}

func TestBehindAProxyACommandHasTheAddressThatTheBrowserUses(t *testing.T) {
	t.Parallel()
	s, b := newStage(t, lost("dr", "east:9092")), newBrowser(t)
	proxy := httptest.NewServer(http.StripPrefix("/west's", s.handler))
	t.Cleanup(proxy.Close)
	b.open(proxy.URL + "/west's/")
	s.set(nil, lost("other", "east:9092"))
	b.shows("h1", "other")
	words := paste(t, `printf '%s\n' `+b.copyCommand(".answer")).Stdout
	if want := "kafka-mirror\nstop\n--mirror\nother\n--endpoint\n" + proxy.URL + "/west's\n"; words != want {
		t.Errorf("a shell reads %q, want %q", words, want)
	}
}

func TestMarkupInAnyTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"></td><img src=x onerror="window.ran=1"><script>window.ran=1</script><i>&amp;`
	marked := func(round string) statuspage.Mirror {
		text := round + markup
		m := fail(healthy("dr", text, 2, "orders"), 1, api.CauseBatchRefused, text)
		m.Status.Failover.Reason, m.Status.Failover.Caveats = "for "+text, []string{text}
		m.Status.WriteProtected, m.Status.WriteProtectedReason, m.Status.Topics[0].Warnings = false, text, []string{text}
		m.Status.Tasks[0].LastError, m.Status.Tasks[0].Skipped = text, []api.Skip{{Name: text, Reason: text}}
		return m
	}
	s, b := newStage(t, marked("loaded")), newBrowser(t)
	b.open(s.url)
	run(b, chromedp.Click(chromedp.CSS("#skips-dr summary")))
	for _, round := range []string{"loaded", "refreshed"} {
		for _, place := range []string{".head", "#why-dr", "#caveats-dr", "#batch_refused-dr", "#topics-task-dr", "ul.callout", "#skips-dr", "p.foot", "#rows"} {
			b.shows(place, round+markup)
		}
		if b.count("main img, main script, main i") > 0 || evaluate[bool](b, "'ran' in window") {
			t.Errorf("once %s, the text became markup", round)
		}
		s.set(nil, marked("refreshed"))
	}
	b.assertQuiet()

	// The policy is the second line of defence.
	if !evaluate[bool](b, `(() => { try { document.body.innerHTML = "<i>"; return false } catch { return true } })()`) {
		t.Error("the policy lets a script write markup")
	}
}

func TestFiveThousandPartitionsCanBeSearchedAndPagedByKeyboard(t *testing.T) {
	t.Parallel()
	topics := make([]string, 100)
	for i := range topics {
		topics[i] = fmt.Sprintf("orders-%02d", 99-i)
	}
	b := newBrowser(t)
	b.open(newStage(t, fail(healthy("dr", "east:9092", 50, topics...), 30, api.CauseSourceUnavailable, "connection refused")).url)
	b.shows(".states", "5,000", "FAILED 30", "MIRRORING 4,970")
	b.shows(".failure", "30 partitions", "orders-99-0 connection refused", "kafka-mirror stop --mirror dr")
	b.shows("#range", "1–50 of 5,000")
	b.shows("tbody:first-of-type", "orders-99", "FAILED")
	if rows := b.count("tbody"); rows != 50 {
		t.Errorf("the table has %d rows", rows)
	}

	b.press(kb.Tab + kb.Enter)
	b.until("document.activeElement.id === 'partitions'")
	b.press(kb.Tab + "ORDERS-4")
	b.shows("#range", "1–50 of 500")
	b.press(strings.Repeat(kb.Tab, 3) + kb.ArrowDown)
	b.shows("tbody:first-of-type", "orders-40 0 MIRRORING")
	// A second Enter works only if the first refresh has left the focus where it was.
	b.press(kb.Tab + kb.Tab + kb.Enter)
	b.shows("#range", "51–100 of 500")
	b.press(kb.Enter)
	b.shows("#range", "101–150 of 500")
	run(b, chromedp.Reload())
	b.shows("tbody:first-of-type", "orders-42 0 MIRRORING")

	run(b, chromedp.Focus(chromedp.CSS(".failure a")))
	b.press(kb.Enter)
	b.shows("#range", "1–30 of 30")
	b.assertQuiet()
}

func TestThePageFollowsAnEngineThatStartsAndKeepsItsPictureWhileThatIsNotReady(t *testing.T) {
	t.Parallel()
	s, b := newStage(t), newBrowser(t)
	s.set(errors.New("the destination refuses the connection"))
	b.open(s.url)
	b.shows("main", "The engine is not ready", "the destination refuses the connection")
	s.set(nil)
	b.shows("h1", "No mirrors yet")
	// The stage has no API, so a whole command gets as far as its first request.
	if out := paste(t, b.copyCommand("main")); !strings.Contains(out.Stderr, strings.TrimSuffix(s.url, "/")) || out.ExitCode == 2 {
		t.Errorf("the example gave %+v", out)
	}

	s.set(nil, example()[1])
	b.shows("h1", "1 mirror can fail over now")
	s.set(errors.New("the destination refuses the connection"))
	b.shows("#offline", "cannot carry out a failover now: the destination refuses the connection", "What you see is from")
	b.shows("main", "Last known: 1 mirror can fail over now", "Last known: A failover works now", "1–50 of 96")
	b.photographBoth("not-ready")
	s.set(nil, example()[1])
	b.until("!document.body.innerText.includes('Last known')")
}

func TestPausedUpdatesStayPausedAndSaySo(t *testing.T) {
	t.Parallel()
	s, b := newStage(t, example()[1]), newBrowser(t)
	b.open(s.url)
	run(b, chromedp.Focus(chromedp.CSS("#pause")))
	b.press(kb.Enter)
	b.shows("body", "Resume updates", "Updates are paused. What you see is from")
	s.set(nil, example()...)
	b.press(kb.Enter)
	b.shows("h1", sourceLost)
	b.press(kb.Enter)

	// A link loads the page anew, and a filter changes only the table.
	run(b, chromedp.Focus(chromedp.CSS(".failure a")))
	b.press(kb.Enter)
	b.shows("body", "1–1 of 1", "Updates are paused", "Last known: A failover works now")
	b.photographBoth("paused")
	s.set(nil, example()[2])
	run(b, chromedp.Focus(chromedp.CSS("#q")))
	b.press("x")
	b.shows("#range", "No partition matches")

	// The page's clock runs through a minute, and waits for any request that it makes.
	evaluate[int](b, "setTimeout(() => { window.later = true }, 60000)")
	_, err := chromedp.Call(b.ctx, emulation.SetVirtualTimePolicy, emulation.SetVirtualTimePolicyParams{
		Policy: emulation.VirtualTimePolicyPauseIfNetworkFetchesPending, Budget: new(90000.0),
	})
	must.Succeed(t, err)
	b.until("'later' in window")
	if b.count(".mirror") != 3 {
		t.Error("the page changed while it was paused")
	}
}
