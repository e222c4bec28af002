//go:build browser

package ui

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
)

var _ = Describe("In a browser", Label("browser"), func() {
	It("a run is started from the form, watched, approved and read", func() {
		await, open := newGate()
		ns.Apply(api.KindWorkflow, "release", `
			params: [{name: version}, {name: sites, type: array, default: [oslo]}]
			stages:
			- {name: build, container: {image: x, script: 'echo building ${{ quote(params.version) }}; `+await+`; echo built'}}
			- {name: ask, needs: [build], approval: {prompt: "Ship ${{ params.version }}?"}, outputs: [{name: percent, type: integer}]}
			- name: ship
			  container: {image: x, script: 'echo ${{ stages.ask.outputs.percent }} percent | tee report.csv'}
			  outputs: [{name: report, type: artifact, path: report.csv}]`)
		b := openBrowser()
		b.text("main").Should(ContainSubstring("No runs here"))
		b.click(`[data-key="w"]`)
		b.click("#found [data-step]")
		b.text(".node title").Should(Equal("build|ask|ship"))
		b.fill("value.version", "1.10")
		b.fill("value.sites", "oslo")
		b.click("form .primary")
		b.text("form .refusal").Should(ContainSubstring("sites"))
		b.fill("value.sites", `["oslo"]`)
		b.click("form .primary")

		b.text(".node title").Should(Equal("build: Running|ask: Pending|ship: Pending"))
		b.click("#stage-build")
		b.text(".log").Should(Equal("building 1.10\n"))
		open()
		b.text(".log").Should(Equal("building 1.10\nbuilt\n"))
		b.text("#phase").Should(Equal("Waiting"))

		b.click("#causes .primary")
		b.text(".prompt").Should(Equal("Ship 1.10?"))
		b.fill("value.percent", "25")
		b.fill("message", "go ahead")
		b.click(`[value="approve"]`)
		b.text("#answer").Should(MatchRegexp(`^Approved by \S+: go ahead$`))
		b.text("#phase").Should(Equal("Succeeded"))
		b.click("#stage-ship")
		b.text(".log").Should(Equal("25 percent\n"))

		b.download("#artifacts a", "report.csv").Should(BeEquivalentTo("25 percent\n"))
	})

	It("a failure is explained and run again", func() {
		mended := filepath.Join(GinkgoT().TempDir(), "mended")
		run := ns.Start(`
			stages:
			- {name: build, sleep: 0s}
			- {name: test, needs: [build], container: {image: x, script: 'cat ` + mended + ` || { echo 3 tests failed; exit 7; }'}}`)
		b := openBrowser()
		b.text("#found .status").Should(Equal("Failed"))
		b.click("#found [data-step]")
		b.text("#causes p").Should(ContainSubstring("Stage test failed: exit code 7"))
		b.click("#causes .button")
		b.text(".log").Should(ContainSubstring("3 tests failed\n"))
		built := run.Stage("build").UID

		Expect(os.WriteFile(mended, []byte("all passed\n"), 0o600)).To(Succeed())
		b.click("#rerun")
		b.click(`#rerunning [value="rerun"]`)
		b.text("#phase").Should(Equal("Succeeded"))
		b.text(".log").Should(Equal("all passed\n"))
		b.text("#causes").Should(BeEmpty())
		Expect(run.Stage("build").UID).To(Equal(built))

		b.click("#rounds a")
		b.text(".node title").Should(Equal("build: Succeeded|test: Failed"))
		b.text(".log").Should(ContainSubstring("3 tests failed\n"))
		b.text("#orders button, #again").Should(BeEmpty())
	})

	It("hostile text is shown as text", func() {
		const hostile = `"'></textarea></pre></title></svg><img src=x onerror=alert(1) data-hostile>` +
			`<script data-hostile>alert(2)</script>&amp; {{.}} javascript:alert(3)`
		quoted, _ := json.Marshal(hostile) // it is a string
		ns.Apply(api.KindWorkflow, "w", fmt.Sprintf(`
			params: [{name: text, default: %[1]s, description: %[1]s}, {name: choice, enum: [%[1]s], default: %[1]s}, {name: list, type: array, default: [%[1]s]}]
			stages:
			- {name: say, container: {image: x, script: 'printf "%%s\n" ${{ quote(params.text) }}'}, outputs: [{name: said, stdout: true}]}
			- {name: each, forEach: "${{ params.list }}", fail: "${{ item }}"}
			- {name: ask, approval: {prompt: %[1]s}}`, quoted))
		b := openBrowser()
		expectShownAsText := func(selector string) {
			GinkgoHelper()
			b.text(selector).Should(ContainSubstring(hostile), selector)
			Expect(b.read(`document.querySelectorAll("[data-hostile], [onerror], [href^=javascript]").length`)).
				To(Equal("0"))
		}
		b.visit("workflows/w")
		expectShownAsText(".field > .faint")
		expectShownAsText(".field option")
		Expect(b.read(`document.querySelector('[name="value.text"]').value`)).To(Equal(hostile))
		b.click("form .primary")
		expectShownAsText(".values pre")
		b.click("#stage-ask")
		expectShownAsText(".prompt")
		b.fill("message", hostile)
		b.click(`[value="reject"]`)
		expectShownAsText("#answer")
		b.text("#phase").Should(Equal("Failed"))
		expectShownAsText("#causes")
		b.click("#stage-say")
		expectShownAsText(".log")
		expectShownAsText("#outputs")
		b.click("#stage-each")
		expectShownAsText("#items table")
		for _, section := range "rh" {
			b.press(string(section))
			expectShownAsText(map[rune]string{'r': "#runs td", 'h': "#history td"}[section])
		}
		b.fill("search", hostile+" absent")
		b.text(".empty h2").Should(Equal("No run matches"))
		Eventually(b.read).WithArguments("location.search").Should(HaveSuffix("absent"))
		b.do(chromedp.Reload())
		Eventually(b.read).WithArguments(`document.querySelector("[name=search]").value`).
			Should(Equal(hostile + " absent"))
		Expect(b.read(`document.querySelectorAll("[data-hostile]").length`)).To(Equal("0"))
	})

	It("a log that is opened in a tab is not rendered as a page", func() {
		ns.Start(`stages: [{name: say, container: {image: x, script: 'echo "<div id=app><b data-hostile>Press</b></div>"'}}]`).WaitForEnd()
		b := openBrowser()
		b.visit("runs/run-1/log?stage=say&whole=true")
		b.text(".log").Should(ContainSubstring("<b data-hostile>"))
		b.visit("runs/run-1/%6cog?stage=say")
		b.text("#offline").ShouldNot(BeEmpty())
		Expect(b.read(`document.querySelectorAll("[data-hostile]").length`)).To(Equal("0"))
	})

	It("the keyboard reaches everything, and every view has an address", func() {
		ns.Start(
			`stages: [{name: first, sleep: 0s}, {name: many, needs: [first], forEach: range(60), sleep: 0s}]`,
		).WaitForEnd()
		b := openBrowser()
		b.text("#found .status").Should(Equal("Succeeded"))
		b.press("j" + kb.Enter)
		b.text(".node title").Should(Equal("first: Succeeded|many: Succeeded"))
		// Unlike a keyboard, chromedp also types the "/" that the page has handled, so that is deleted again.
		b.press("/" + kb.Backspace + "man" + kb.Enter)
		b.text(".pager span").Should(Equal("1–50 of 60"))
		b.press("]")
		b.text(".pager span").Should(Equal("51–60 of 60"))
		b.press("t")
		b.text(".legend").Should(ContainSubstring("Critical path"))
		Expect(b.read("location.search")).To(And(ContainSubstring("page=2"), Not(ContainSubstring("token"))))
		b.do(chromedp.Reload())
		b.text(".lane[aria-current] [title]:not(.status, .diamond), .pager span").Should(Equal("many|51–60 of 60"))
		b.press(kb.Escape)
		b.text("aside h2").Should(Equal("This run"))
		Expect(b.read("history.back()")).Error().NotTo(HaveOccurred())
		b.text("#about h2").Should(Equal("many"))

		const backgroundColor = "getComputedStyle(document.body).backgroundColor"
		light, _ := b.read(backgroundColor)
		b.click("#theme")
		b.do(chromedp.Reload())
		Eventually(b.read).WithArguments(backgroundColor).Should(And(HavePrefix("rgb("), Not(Equal(light))))
	})

	It("a page says when the server is down, and when its token belongs to an earlier server", func() {
		b := openBrowser()
		b.text("main").Should(ContainSubstring("No runs here"))
		ui.stop()
		b.text("#offline").Should(ContainSubstring("does not answer"))
		launchUI("--port", ui.link.Port())
		b.text("main").Should(ContainSubstring("This page needs its token"))
	})
})
