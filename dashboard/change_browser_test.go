//go:build browser

package dashboard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

func (b *tab) choosePolicy(wasm []byte) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "policy.wasm")
	if err := os.WriteFile(path, wasm, 0o600); err != nil {
		b.t.Fatal(err)
	}
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#change-file"), []string{path}))
}

// press clicks a button of the form, and answers its question if answer is not empty.
func (b *tab) press(button, answer string) {
	b.t.Helper()
	b.await(`!document.body.ariaBusy`)
	b.click("#change " + button + ":enabled")
	if answer != "" {
		b.click("#confirm[open] [value=" + answer + "]")
	}
}

func TestRolloutFromThePage(t *testing.T) {
	node, _ := nodeWithTraffic(t)
	b := openTab(t, beside(serve(t, node, dashboard.WithAdminToken(adminToken)), "policies"))
	b.press("[data-mode=shadow]", "")
	b.shows("#change-outcome", "Enter the admin token")
	b.do(chromedp.SendKeys(chromedp.CSS("#change-token"), adminToken))
	b.press("[data-mode=shadow]", "")
	b.shows("#change-outcome", "Choose a policy")

	b.choosePolicy(stockWasm(t, stock.PreferTCP))
	b.press("[data-mode=shadow]", "")
	b.shows("#candidate", "prefer-tcp", "as a shadow")
	b.shows("#differences tbody", "receiver", "tcp")
	b.look("rollout")

	b.press("[data-action=promote]", "no")
	b.press("[data-action=rollback]", "yes")
	b.shows("#candidate", "No candidate")
	if swaps := node.Snapshot().Policy.Swaps; swaps != 0 {
		t.Fatalf("a promotion that was cancelled made %d swaps", swaps)
	}

	// The candidate goes while the page asks whether to drop it.
	b.press("[data-mode=shadow]", "")
	b.shows("#candidate", "as a shadow")
	b.press("[data-action=rollback]", "")
	if err := node.RollBackPolicy(); err != nil {
		t.Fatal(err)
	}
	b.shows("#candidate", "No candidate")
	b.click("#confirm[open] [value=yes]")
	b.shows("#change-outcome", "nothing was sent")

	b.press("[data-mode=canary]", "")
	b.shows("#candidate", "canary on 10%")
	b.press("[data-action=promote]", "yes")
	b.shows("#policy-name", "prefer-tcp")
	b.shows("#candidate", "No candidate")
	b.press("[data-action=rollback]", "yes")
	b.shows("#policy-name", "built-in")

	b.choosePolicy(stockWasm(t, stock.PreferSHM))
	b.press("[data-mode=force]", "yes")
	b.shows("#policy", "prefer-shm")
	b.shows("#history", "shadow", "canary", "promoted", "rolled-back", "loaded")
	b.wantQuietConsole()
}

func TestRefusalsShowOnThePage(t *testing.T) {
	node, _ := openNode(t, "store")
	b := openTab(t, beside(serve(t, node, dashboard.WithAdminToken(adminToken)), "policies"))
	b.choosePolicy([]byte("no module"))
	b.do(chromedp.SendKeys(chromedp.CSS("#change-token"), adminToken[:5]))
	b.press("[data-mode=shadow]", "")
	b.shows("#change-outcome", "the admin token is not")
	b.do(chromedp.SendKeys(chromedp.CSS("#change-token"), adminToken[5:]))
	b.press("[data-mode=shadow]", "")
	b.shows("#change-outcome", "WebAssembly")
	b.shows("#history", "refused")
	b.choosePolicy(stockWasm(t, stock.PreferSHM))
	b.do(chromedp.SendKeys(chromedp.CSS("#change-params"), " colour = blue "))
	b.press("[data-mode=shadow]", "")
	b.shows("#change-outcome", `no parameters but was given ["colour"]`)
	// Chromium itself logs every answer that is not a success.
	for _, message := range b.problems() {
		if !strings.Contains(message.Text, "status of 403") && !strings.Contains(message.Text, "status of 422") {
			t.Errorf("on the console: %v", message)
		}
	}
}
