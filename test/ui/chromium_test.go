//go:build browser

package ui

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// browser is a Chromium with one tab, which can reach nothing but the loopback address.
type browser struct{ tab context.Context }

// openBrowser follows the link that the UI has printed. The spec fails if a script throws, or breaks the page's policy.
func openBrowser() browser {
	GinkgoHelper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1400, 900), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	program, stop := chromedp.NewExecAllocator(context.Background(), options...)
	tab, _ := chromedp.NewContext(program)
	var (
		listening sync.WaitGroup
		troubles  []string
	)
	DeferCleanup(func() {
		stop()
		listening.Wait()
		Expect(troubles).To(BeEmpty())
	})
	Expect(chromedp.Do(tab)).To(Succeed(), "these tests need Chromium")
	messages := chromedp.Console(tab)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && !strings.HasPrefix(message.Text, "Failed to load resource") { // as a refused form does
				troubles = append(troubles, message.Text)
			}
		}
	})
	b := browser{tab}
	b.do(chromedp.Navigate(ui.link.String()))
	b.awaitPage()
	return b
}

// awaitPage waits until no page is on its way. One that arrives replaces the forms that show the address.
func (b browser) awaitPage() {
	GinkgoHelper()
	Eventually(b.read).WithArguments(`document.getElementById("loading")?.hidden`).ShouldNot(Equal("false"))
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(b.tab, time.Minute)
	defer cancel()
	Expect(chromedp.Do(ctx, steps...)).To(Succeed())
}

// read returns the value of an expression, as text.
func (b browser) read(expression string) (string, error) {
	return chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
}

// text waits for the text of what a selector finds.
func (b browser) text(selector string) AsyncAssertion {
	GinkgoHelper()
	return Eventually(b.read).WithArguments(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((each) => each.textContent).join("|")`, selector))
}

// value waits for what a field holds.
func (b browser) value(name string) AsyncAssertion {
	GinkgoHelper()
	return Eventually(b.read).WithArguments(fmt.Sprintf(`document.getElementsByName(%q)[0].value`, name))
}

// visible waits for whether a selector finds something that can be seen.
func (b browser) visible(selector string) AsyncAssertion {
	GinkgoHelper()
	const script = `[...document.querySelectorAll(%q)].some((each) => each.checkVisibility({visibilityProperty: true}))`
	return Eventually(func() (bool, error) {
		answer, err := b.read(fmt.Sprintf(script, selector))
		return answer == "true", err
	})
}

// centre waits until an element is there and is not disabled, and returns where it is.
func (b browser) centre(selector string) (x, y float64) {
	GinkgoHelper()
	var at [2]float64
	Eventually(func() (err error) {
		at, err = chromedp.Run(b.tab, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
			const box = document.querySelector(%q).getBoundingClientRect();
			[box.x + box.width / 2, box.y + box.height / 2]
		}`, selector+":not(:disabled)")))
		return err
	}).Should(Succeed())
	return at[0], at[1]
}

// download clicks a link, and waits for the content of the file that the browser saves under a name.
func (b browser) download(selector, name string) AsyncAssertion {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	allow := cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}
	Expect(chromedp.CallBrowser(b.tab, cdpbrowser.SetDownloadBehavior, allow)).Error().NotTo(HaveOccurred())
	b.click(selector)
	return Eventually(os.ReadFile).WithArguments(filepath.Join(folder, name))
}

// click uses the mouse, and aims again if the page has moved the element meanwhile, or has disabled it.
func (b browser) click(selector string) {
	GinkgoHelper()
	Eventually(func() (string, error) {
		at, err := chromedp.Run(b.tab, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
			const element = document.querySelector(%q);
			element.scrollIntoView({block: "nearest", inline: "nearest"});
			window.hit = false;
			addEventListener("click", (event) => {
				window.hit = element.contains(event.target);
				if (!window.hit) event.preventDefault(), event.stopPropagation();
			}, {capture: true, once: true});
			const box = element.getBoundingClientRect();
			[box.x + box.width / 2, box.y + box.height / 2]
		}`, selector)))
		if err != nil {
			return "", err
		}
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		return b.read("window.hit")
	}).Should(Equal("true"), selector)
}

func (b browser) press(keys string) {
	GinkgoHelper()
	b.do(chromedp.KeyEvent(keys))
}

// fill types over the text of a field.
func (b browser) fill(name, text string) {
	GinkgoHelper()
	b.awaitPage()
	b.click(fmt.Sprintf("[name=%q]", name))
	Expect(b.read("document.activeElement.select()")).Error().NotTo(HaveOccurred())
	b.press(text)
}

// visit goes to an address that has no token, as from a bookmark.
func (b browser) visit(path string) {
	GinkgoHelper()
	Eventually(b.read).WithArguments("localStorage.token").Should(Equal(ui.token()))
	b.do(chromedp.Navigate(ui.address(path)))
	b.awaitPage()
}
