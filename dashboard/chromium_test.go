//go:build browser

package dashboard_test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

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
		chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium refuses to run its sandbox as root.
	)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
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
	if err := chromedp.Do(ctx, chromedp.Navigate(page)); err != nil {
		t.Fatal(err)
	}
	// A reload would forget this, and await would then fail.
	b.run(`window.text = (selector) => document.querySelector(selector)?.textContent.trim()`)
	b.await(`text("#feed-status") === "Live"`)
	return b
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
	if err := chromedp.Do(b.ctx, chromedp.Poll[chromedp.Void](condition, chromedp.WithPollingInterval(50*time.Millisecond))); err != nil {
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
