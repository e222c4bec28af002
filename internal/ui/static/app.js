// The script's entry: links, the theme, and the first page.

import "./buttons.js";
import "./forms.js";
import "./graph.js";
import "./keys.js";
import "./log.js";
import { go, load, toast } from "./pages.js";
import { download, unreachable } from "./server.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
}

document.addEventListener("click", async (event) => {
  const target = /** @type {Element} */ (event.target);
  if (target.closest("#theme")) switchTheme();
  if (target.id === "refusal") toast("refusal", "");
  const link = target.closest("a[href]");
  const address = link?.getAttribute("href");
  if (!link || !address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hasAttribute("data-download")) toast("refusal", await download(address).catch(() => unreachable));
  else go(address);
});

// The address of a stage's file, opened in a tab, leads to that stage.
const file = location.pathname.match(/^(\/n\/[^/]+\/runs\/[^/]+)\/(log|artifact)$/);
if (file) history.replaceState(null, "", file[1] + location.search);
load(true);
