// The entry point. It loads the other modules, handles clicks on links and the theme button, and starts the refreshes.
//
// The server renders every page. pages.js fetches a page and updates the document to match it, and then dispatches the
// event "shown". The other modules listen for that event, and for the data- attributes that frame.html describes.

import "./buttons.js";
import "./forms.js";
import "./graph.js";
import "./keys.js";
import "./log.js";
import { loadPage, navigate, showToast } from "./pages.js";
import { download, unreachableMessage } from "./server.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function toggleTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

// The browser would follow a link without the token, so the script follows it instead.
document.addEventListener("click", async (event) => {
  const target = /** @type {Element} */ (event.target);
  if (target.closest("#theme")) toggleTheme();
  if (target.id === "refusal") showToast("refusal", "");

  const link = target.closest("a[href]");
  const url = link?.getAttribute("href");
  const opensNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!link || !url || opensNewTab) return;
  event.preventDefault();
  if (link.hasAttribute("data-download")) {
    const error = await download(url).catch(() => unreachableMessage);
    showToast("refusal", error);
  } else {
    navigate(url);
  }
});

// If the URL of a log or an artifact is opened in a tab, show the stage that it belongs to.
const fileMatch = location.pathname.match(/^(\/n\/[^/]+\/runs\/[^/]+)\/(log|artifact)$/);
if (fileMatch) history.replaceState(null, "", fileMatch[1] + location.search);
loadPage(true);
