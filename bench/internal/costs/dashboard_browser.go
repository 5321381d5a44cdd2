//go:build browser

package costs

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// This cost needs Chromium, so it joins the others only under the build tag.
func init() { All = append(All, Cost{"cost: page in a browser", pageSpeed}) }

// firstPaint is a script for the milliseconds from the start of a navigation to its first content.
const firstPaint = `performance.getEntriesByName("first-contentful-paint")[0]?.startTime`

// pageSpeed times the dashboard of a node with many endpoints, in a Chromium that is already running.
func pageSpeed(l *lab) ([]Figure, error) {
	p, err := l.start(stock.Default)
	if err == nil {
		err = l.crowd(p, l.Endpoints)
	}
	if err != nil {
		return nil, err
	}
	tab, err := l.openBrowser()
	if err != nil {
		return nil, err
	}
	paints, changes := make([]float64, 2*l.Rounds), make([]float64, 2*l.Rounds)
	for i := range paints {
		if paints[i], changes[i], err = l.visit(tab, p); err != nil {
			return nil, err
		}
	}
	return []Figure{
		medianMillis(fmt.Sprintf("Dashboard with %d endpoints: first paint", l.Endpoints), 300, paints),
		medianMillis(fmt.Sprintf("Dashboard with %d endpoints: from a change to the screen", l.Endpoints), 1000, changes),
	}, nil
}

// visit opens the overview of a new dashboard, which has no sample yet, and then changes the node.
func (l *lab) visit(tab context.Context, p pair) (paint, change float64, err error) {
	serving, stop := context.WithCancel(l.ctx)
	defer stop()
	page, err := dashboard.Serve(serving, p.node)
	if err != nil {
		return 0, 0, err
	}
	if err := chromedp.Do(tab, chromedp.Navigate(page), shown("#feed-status", "Live"), shown("#menu", fmt.Sprint("Endpoints", l.Endpoints))); err != nil {
		return 0, 0, err
	}
	if paint, err = chromedp.Run(tab, chromedp.Poll[float64](firstPaint)); err != nil {
		return 0, 0, err
	}

	time.Sleep(rand.N(time.Second)) // A change comes at any point between two updates.
	began := time.Now()
	ep, err := p.node.Dial(l.ctx, p.address)
	if err != nil {
		return 0, 0, err
	}
	defer ep.Close()
	err = chromedp.Do(tab, shown("#menu", fmt.Sprint("Endpoints", l.Endpoints+1)))
	change = millis(time.Since(began))
	if err == nil {
		err = chromedp.Do(tab, chromedp.Navigate("about:blank"))
	}
	return paint, change, err
}

// shown waits for the frame in which an element has that text, spaces and commas aside.
func shown(selector, text string) chromedp.Action[chromedp.Void] {
	return chromedp.Poll[chromedp.Void](fmt.Sprintf(`document.querySelector(%q).textContent.replace(/[\s,]/g, "").includes(%q)`, selector, text))
}

func (l *lab) openBrowser() (tab context.Context, _ error) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	browser, stopBrowser := chromedp.NewExecAllocator(l.ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.WindowSize(1280, 800), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium refuses to run its sandbox as root.
	)...)
	l.onClear(stopBrowser)
	tab, closeTab := chromedp.NewContext(browser)
	l.onClear(closeTab)
	return tab, chromedp.Do(tab, chromedp.Navigate("about:blank"))
}
