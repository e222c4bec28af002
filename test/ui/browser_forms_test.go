//go:build browser

package ui

import (
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("In a browser, a form", Label("browser"), func() {
	It("starts a run only with the values that were entered", func() {
		ns.Apply(api.KindWorkflow, "w", `
			params:
			- {name: rate, type: number, default: 0.5}
			- {name: count, type: integer, default: 3}
			- {name: sites, type: array, default: []}
			stages: [{name: a, sleep: 0s}]
			outputs: [{name: all, value: "${{ [dyn(params.rate), params.count, params.sites] }}"}]`)
		b := openBrowser()
		b.visit("workflows/w")
		b.click(`[name="value.rate"]`)
		x, y := b.centre(`[name="value.rate"]`)
		wheel := input.DispatchMouseEventParams{Type: "mouseWheel", X: x, Y: y, DeltaX: 1, DeltaY: -120}
		Expect(chromedp.Call(b.tab, input.DispatchMouseEvent, wheel)).Error().NotTo(HaveOccurred())
		b.press(kb.ArrowUp)
		b.value("value.rate").Should(Equal("0.5"))

		b.fill("value.rate", "1,5")
		b.fill("value.count", kb.Backspace)
		b.fill("value.sites", `["oslo",]`)
		b.click("form .primary")
		b.text("form .refusal").Should(And(
			ContainSubstring(`rate: "1,5" is not a number`), ContainSubstring("count: it is empty"),
			ContainSubstring("sites: a comma must not follow the last entry, at line 1, column 9")))
		Expect(b.read(`document.querySelectorAll("[aria-invalid]").length`)).To(Equal("3"))
		Expect(ns.Runs()).To(BeEmpty())

		b.fill("value.rate", "1.5")
		b.fill("value.count", "4")
		b.fill("value.sites", `["oslo"]`)
		x, y = b.centre("form .primary")
		b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
		b.text("#phase").Should(Equal("Succeeded"))
		Expect(ns.Runs()).To(HaveExactElements(HaveField("Status", HaveOutputs(`all: [1.5, 4, [oslo]]`))))
	})

	It("keeps its input through a reload, Back and a change of the object, until it is sent", func() {
		const rest = `{name: size, enum: [s, l], default: s}],
			stages: [{name: ask, approval: {}, outputs: [{name: percent}]}]}`
		ns.Apply(api.KindWorkflow, "w", `{params: [{name: note}, {name: env, default: staging}, `+rest)
		b := openBrowser()
		b.visit("workflows/w")
		b.fill("value.note", "a long story")
		b.press(kb.Tab + kb.Tab + "l")
		expectInputSurvives := func(name, text string) {
			GinkgoHelper()
			b.do(chromedp.Reload())
			b.value(name).Should(Equal(text))
			b.visible(".restored").Should(BeTrue())
			b.click(`[data-key="h"]`)
			b.text("h1").Should(Equal("History"))
			Expect(b.read("history.back()")).Error().NotTo(HaveOccurred())
			b.value(name).Should(Equal(text))
		}
		expectInputSurvives("value.note", "a long story")
		ns.Apply(api.KindWorkflow, "w", `{params: [{name: note}, {name: env, default: production}, `+rest)
		b.visible(".changed").Should(BeTrue())
		b.value("value.env").Should(Equal("production"))
		b.value("value.note").Should(Equal("a long story"))
		b.value("value.size").Should(Equal("l"))
		b.click("form .primary")

		b.click("#causes .primary")
		b.fill("value.percent", "25")
		b.fill("message", "looks fine")
		expectInputSurvives("message", "looks fine")
		b.click("#suspend")
		b.text("#phase").Should(Equal("Suspended"))
		b.value("value.percent").Should(Equal("25"))
		b.do(chromedp.Reload())
		b.click(`[type="reset"]`)
		b.value("message").Should(BeEmpty())

		b.visit("workflows/w")
		b.value("value.size").Should(Equal("s"))
		b.value("value.note").Should(BeEmpty())
	})
})

var _ = Describe("In a browser, a button", Label("browser"), func() {
	It("ignores the second click of a double click, and a click just after it has appeared", func() {
		run := ns.Start(approvalWorkflow)
		b := openBrowser()
		b.visit("runs/run-1")
		Expect(b.read(`document.addEventListener("submit", ({submitter}) => {
			(window.given ??= []).push(submitter.value);
		})`)).Error().NotTo(HaveOccurred())
		// This clicks Resume at the very moment when it appears.
		Expect(b.read(`document.addEventListener("shown", () => {
			if (!window.tried) document.getElementById("resume")?.click();
			window.tried ||= Boolean(document.getElementById("resume"));
		})`)).Error().NotTo(HaveOccurred())
		b.click("#suspend")
		x, y := b.centre("#resume")
		b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
		Expect(b.read("window.given")).To(Equal("suspend"))
		Expect(run.Get().Spec.Suspend).To(BeTrue())
	})

	It("asks for confirmation before it runs anything again", func() {
		run := ns.Start(`stages: [{name: build, sleep: 0s}, {name: test, needs: [build], fail: broken}]`)
		run.WaitForEnd()
		b := openBrowser()
		b.visit("runs/run-1?stage=build")
		for _, button := range []string{"#again > button", "#rerun", "#resubmit"} {
			b.click(button)
			b.text(":popover-open h2").Should(HaveSuffix("?"))
			b.press(kb.Enter)
			b.visible(":popover-open").Should(BeFalse())
		}
		Expect(ns.Runs()).To(HaveExactElements(HaveField("Spec.Rerun", BeNil())))
		b.click("#again > button")
		b.click(`:popover-open [value="rerun"]`)
		Eventually(run.Get).Should(HaveField("Spec.Rerun", Equal(&api.Rerun{Count: 1, Stages: []string{"build"}})))
	})
})
