//go:build browser

package ui

import (
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
)

var _ = Describe("In a browser, a page", Label("browser"), func() {
	It("shows only the current namespace, and shows when the next page is loading", func() {
		b := openBrowser()
		b.text("main").Should(ContainSubstring("No runs here"))
		b.fill("namespace", "elsewhere")
		b.click("h1")
		b.value("namespace").Should(Equal(ns.Name))

		// The first request for the other namespace hangs, and then fails.
		Expect(b.read(`(() => {
			const real = fetch;
			window.fetch = (address, options) => {
				if (!String(address).includes("default") || window.fail) return real(address, options);
				return new Promise((_, reject) => window.fail = reject);
			};
		})()`)).Error().NotTo(HaveOccurred())
		b.fill("namespace", "default"+kb.Enter)
		b.visible("#loading").Should(BeTrue())
		b.click("h1")
		b.value("namespace").Should(Equal(ns.Name))
		Expect(b.read("window.fail()")).Error().NotTo(HaveOccurred())
		Eventually(b.read).WithArguments("location.pathname").Should(Equal("/n/default/runs"))
		b.value("namespace").Should(Equal("default"))
		b.visible("#loading").Should(BeFalse())
	})

	It("says that a run is stopping, and that a log is truncated", func() {
		await, open := newGate()
		ns.Start(`
			stages: [{name: work, container: {image: x, script: 'seq 2500; sleep 600'}}]
			finally: [{name: tidy, container: {image: x, script: 'echo tidying; ` + await + `'}}]`)
		b := openBrowser()
		b.visit("runs/run-1?stage=work")
		b.text(".log").Should(HaveSuffix("\n2500\n"))
		b.do(chromedp.Reload())
		b.text(".log").Should(HavePrefix("501\n"))
		b.visible(".cut").Should(BeTrue())
		b.download(".cut a", "run-1.work.1.log").Should(HavePrefix("1\n2\n"))

		b.click("#end")
		b.click(`[value="stop"]`)
		b.text("#phase").Should(Equal("Stopping"))
		b.text("#stopping").Should(ContainSubstring("finally has run"))
		b.click("#stage-tidy")
		b.text(".log").Should(Equal("tidying\n"))
		b.visible(".cut").Should(BeFalse())
		b.click(`[data-key="r"]`)
		b.text("#found .status").Should(Equal("Stopping"))
		open()
		b.text("#found .status").Should(Equal("Cancelled"))
	})

	It("links to each attempt's nested run, and to a loop's slowest item", func() {
		ns.Start(`
			templates:
			- name: graph
			  params: [{name: try, type: integer}]
			  stages:
			  - {name: push, container: {image: x, script: 'echo try ${{ params.try }}; test ${{ params.try }} = 2'}}
			stages:
			- name: deploy
			  uses: {template: graph}
			  with: {try: "${{ attempt }}"}
			  retry: {limit: 1, backoff: {initial: 1ms}}
			- {name: naps, forEach: [0s, 1s, 0s], sleep: "${{ item }}"}`).WaitForEnd()
		b := openBrowser()
		b.visit("runs/run-1?stage=deploy")
		b.click("#attempts tr:first-child a")
		b.text(".node title").Should(Equal("push: Failed"))
		b.click("#stage-push")
		b.text(".log").Should(Equal("try 1\n"))
		b.click("#trail a")
		b.click("#attempts tr:last-child a")
		b.text(".node title").Should(Equal("push: Succeeded"))

		b.visit("runs/run-1?view=timeline")
		b.text(".lane.item .waits").Should(ContainSubstring("sleep "))
		b.click(".lane.item")
		b.text("#about h2").Should(Equal("naps#1"))
	})

	It("shows each outcome and its message on a phone", func() {
		const name = "a-workflow-with-a-name-that-is-far-too-long-for-a-narrow-screen"
		ns.Apply(api.KindWorkflow, name, `
			stages: [{name: each, forEach: [1], fail: "the disk of the machine that builds the release is full"}]`)
		ns.StartRun(name, `workflowRef: {name: `+name+`}`).WaitForEnd()
		b := openBrowser()
		b.do(chromedp.EmulateViewport(375, 700))
		for page, outcome := range map[string]string{
			"runs":                          "#found .status, #found .wide",
			"/n/*/history?workflow=" + name: "#found .status, #found .wide",
			"workflows":                     "#found .status",
			"workflows/" + name:             "#recent .status",
			"runs/" + name + "?stage=each":  "#phase, #causes p, #items .wide",
		} {
			b.visit(page)
			b.text(outcome).Should(ContainSubstring("Failed"), page)
			Expect(b.read(`[...document.querySelectorAll("`+outcome+`")].every((each) => each.checkVisibility() &&
				each.getBoundingClientRect().right <= 375 && each.scrollWidth <= each.clientWidth)`)).
				To(Equal("true"), page)
		}
	})
})
