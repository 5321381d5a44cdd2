//go:build browser

package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this folder")

// A tab is a page in a headless Chromium of its own.
type tab struct {
	t   *testing.T
	ctx context.Context
	// problems returns whatever has appeared on the console. It works once.
	problems func() []chromedp.ConsoleMessage
}

func openTab(t *testing.T, page string) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("the browser tests need chromium on PATH: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(patience),
		chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium refuses to run its sandbox as root.
	)
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	t.Cleanup(cancel)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b := &tab{t: t, ctx: ctx}
	console := chromedp.Console(ctx)
	b.problems = func() (problems []chromedp.ConsoleMessage) {
		const last = "end of test"
		b.run(`console.log("` + last + `")`)
		for message, err := range console {
			if err != nil {
				t.Fatal(err)
			}
			if message.Text == last {
				break
			}
			problems = append(problems, message)
		}
		return problems
	}
	b.open(page)
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) open(page string) {
	b.t.Helper()
	b.arrive(chromedp.Navigate(page))
}

// follow clicks a link to another page.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.arrive(chromedp.Click(chromedp.CSS(selector)))
}

// arrive waits until the page that step leads to is live.
func (b *tab) arrive(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, step); err != nil {
		b.t.Fatal(err)
	}
	// A reload would forget this, and await would then fail.
	b.run(`window.text = (selector) => document.querySelector(selector)?.textContent.trim() ?? ""`)
	b.await(`text("#feed-status") === "Live"`)
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// hover puts the pointer that far along an element.
func (b *tab) hover(selector string, share float64) {
	b.t.Helper()
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(
		`((box) => [box.left + %v * box.width, box.top + box.height / 2])(document.querySelector(%q).getBoundingClientRect())`, share, selector)))
	if err != nil {
		b.t.Fatal(err)
	}
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
}

// shows waits until an element holds each of the texts.
func (b *tab) shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf(`text(%q).includes(%q)`, selector, text))
	}
}

// look checks that the page fits a wide and a narrow window, and saves pictures of both if asked to.
func (b *tab) look(name string) {
	b.t.Helper()
	for _, v := range []struct {
		width  int64
		scheme string
	}{{390, "light"}, {1280, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(v.width, 800))
		b.await(fmt.Sprintf(`innerWidth === %d && document.documentElement.scrollWidth <= innerWidth`, v.width))
		if *screenshots == "" {
			continue
		}
		b.run(fmt.Sprintf(`document.documentElement.style.colorScheme = %q; scrollTo(0, 0)`, v.scheme))
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, v.width, v.scheme)), picture, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}

func (b *tab) run(script string) {
	b.t.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[chromedp.Void](script)); err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
}

// await waits until a JavaScript condition holds.
func (b *tab) await(condition string) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, chromedp.Poll[chromedp.Void](condition, chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(patience))); err != nil {
		shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("waiting for %s: %v\nThe page shows:\n%.3000s", condition, err, shown)
	}
}

func (b *tab) wantQuietConsole() {
	b.t.Helper()
	for _, message := range b.problems() {
		b.t.Errorf("on the console: %v", message)
	}
}
