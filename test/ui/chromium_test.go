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

// browser is a Chromium with one tab, which can reach only the loopback address.
type browser struct{ tab context.Context }

// openBrowser opens the link that the UI printed. The spec fails if a script throws an error or violates the page's
// content security policy.
func openBrowser() browser {
	GinkgoHelper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.WindowSize(1400, 900),
		chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	program, stop := chromedp.NewExecAllocator(context.Background(), options...)
	tab, _ := chromedp.NewContext(program)
	var (
		listening       sync.WaitGroup
		consoleMessages []string
	)
	DeferCleanup(func() {
		stop()
		listening.Wait()
		Expect(consoleMessages).To(BeEmpty())
	})
	Expect(chromedp.Do(tab)).To(Succeed(), "these tests need Chromium")
	messages := chromedp.Console(tab)
	listening.Go(func() {
		for message, err := range messages {
			// Chromium logs this for every error status, as when the server rejects a form.
			if err == nil && !strings.HasPrefix(message.Text, "Failed to load resource") {
				consoleMessages = append(consoleMessages, message.Text)
			}
		}
	})
	b := browser{tab}
	b.do(chromedp.Navigate(ui.link.String()))
	b.waitForPage()
	return b
}

// waitForPage waits until no page is loading. A page that arrived later would replace the forms that reflect the
// address, and with them whatever the spec had typed.
func (b browser) waitForPage() {
	GinkgoHelper()
	Eventually(b.read).WithArguments(`document.getElementById("loading")?.hidden`).ShouldNot(Equal("false"))
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(b.tab, time.Minute)
	defer cancel()
	Expect(chromedp.Do(ctx, steps...)).To(Succeed())
}

// read evaluates a JavaScript expression in the page, and returns its value as text.
func (b browser) read(expression string) (string, error) {
	return chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
}

// text returns an assertion that polls the text of the elements that match a selector, joined with "|".
func (b browser) text(selector string) AsyncAssertion {
	GinkgoHelper()
	const script = `[...document.querySelectorAll(%q)].map((each) => each.textContent).join("|")`
	return Eventually(b.read).WithArguments(fmt.Sprintf(script, selector))
}

// value returns an assertion that polls the value of the named form field.
func (b browser) value(name string) AsyncAssertion {
	GinkgoHelper()
	return Eventually(b.read).WithArguments(fmt.Sprintf(`document.getElementsByName(%q)[0].value`, name))
}

// visible returns an assertion that polls whether any element that matches a selector is visible.
func (b browser) visible(selector string) AsyncAssertion {
	GinkgoHelper()
	const script = `[...document.querySelectorAll(%q)].some((each) => each.checkVisibility({visibilityProperty: true}))`
	return Eventually(func() (bool, error) {
		answer, err := b.read(fmt.Sprintf(script, selector))
		return answer == "true", err
	})
}

// centre waits until an element exists and is enabled, and returns the coordinates of its centre.
func (b browser) centre(selector string) (x, y float64) {
	GinkgoHelper()
	var point [2]float64
	Eventually(func() (err error) {
		point, err = chromedp.Run(b.tab, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
			const box = document.querySelector(%q).getBoundingClientRect();
			[box.x + box.width / 2, box.y + box.height / 2]
		}`, selector+":not(:disabled)")))
		return err
	}).Should(Succeed())
	return point[0], point[1]
}

// download clicks a link, and returns an assertion that polls the content of the named downloaded file.
func (b browser) download(selector, name string) AsyncAssertion {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	allow := cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder}
	Expect(chromedp.CallBrowser(b.tab, cdpbrowser.SetDownloadBehavior, allow)).Error().NotTo(HaveOccurred())
	b.click(selector)
	return Eventually(os.ReadFile).WithArguments(filepath.Join(folder, name))
}

// click clicks an element with the mouse. It tries again if the page moved or disabled the element meanwhile.
func (b browser) click(selector string) {
	GinkgoHelper()
	Eventually(func() (string, error) {
		point, err := chromedp.Run(b.tab, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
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
		b.do(chromedp.MouseClickXY(point[0], point[1]))
		return b.read("window.hit")
	}).Should(Equal("true"), selector)
}

func (b browser) press(keys string) {
	GinkgoHelper()
	b.do(chromedp.KeyEvent(keys))
}

// fill replaces the text of the named form field by typing.
func (b browser) fill(name, text string) {
	GinkgoHelper()
	b.waitForPage()
	b.click(fmt.Sprintf("[name=%q]", name))
	Expect(b.read("document.activeElement.select()")).Error().NotTo(HaveOccurred())
	b.press(text)
}

// visit navigates to an address without the token, as a bookmark would.
func (b browser) visit(path string) {
	GinkgoHelper()
	Eventually(b.read).WithArguments("localStorage.token").Should(Equal(ui.token()))
	b.do(chromedp.Navigate(ui.address(path)))
	b.waitForPage()
}
