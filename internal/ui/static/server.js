// Requests to the UI's server, with the launch's token. It is kept for this origin alone, port included.

const given = new URL(location.href);
if (given.searchParams.has("token")) {
  // An earlier launch's link must not lock the tabs of this one.
  if (!document.getElementById("locked")) localStorage.setItem("token", given.searchParams.get("token") ?? "");
  given.searchParams.delete("token");
  history.replaceState(null, "", given);
}

const token = () => localStorage.getItem("token") ?? "";

/**
 * @param {string | URL} address
 * @param {RequestInit & {headers?: Record<string, string>}} options
 */
export function ask(address, options = {}) {
  return fetch(address, { ...options, headers: { ...options.headers, Authorization: `Bearer ${token()}` } });
}

/** Returns why a request was refused. @param {Response} response */
export async function refusal(response) {
  return response.status === 401 ? "The token is another launch's. Open the link that windlass has printed." : (await response.text()).trim();
}

/** Has the browser save a file, or returns why it cannot. @param {string} address */
export async function download(address) {
  const trial = await ask(address);
  if (!trial.ok) return refusal(trial);
  await trial.body?.cancel();
  const link = Object.assign(document.createElement("a"), { href: `${address}&token=${encodeURIComponent(token())}`, download: "" });
  link.click();
  return "";
}

export const unreachable = "The UI's server does not answer. Is windlass still running?";
