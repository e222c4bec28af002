// Sends requests to the UI's server, with its token. The token comes from the link that windlass printed. It is kept in
// localStorage, which unlike a cookie is private to this host and port.

export const unreachableMessage = "The UI's server does not answer. Is windlass still running?";

const wrongTokenMessage = "The UI has been restarted. Open the new link that windlass printed.";

const initialURL = new URL(location.href);
if (initialURL.searchParams.has("token")) {
  // A token that the server has rejected is not stored. Otherwise, opening an old link would lock out the other tabs.
  if (!document.getElementById("locked")) localStorage.setItem("token", initialURL.searchParams.get("token") ?? "");
  initialURL.searchParams.delete("token");
  history.replaceState(null, "", initialURL);
}

const storedToken = () => localStorage.getItem("token") ?? "";

/**
 * @param {string | URL} url
 * @param {RequestInit & {headers?: Record<string, string>}} options
 */
export function fetchWithToken(url, options = {}) {
  return fetch(url, { ...options, headers: { ...options.headers, Authorization: `Bearer ${storedToken()}` } });
}

/**
 * Returns the message to show for a response with an error status.
 * @param {Response} response
 */
export async function errorMessageOf(response) {
  if (response.status === 401) return wrongTokenMessage;
  return (await response.text()).trim();
}

/**
 * Makes the browser save a file. Returns an error message, or "" on success.
 * @param {string} url
 */
export async function download(url) {
  // A download that the browser makes does not tell the page why it failed, so the script tries the URL first.
  const probe = await fetchWithToken(url);
  if (!probe.ok) return errorMessageOf(probe);
  await probe.body?.cancel();

  const link = document.createElement("a");
  link.href = `${url}&token=${encodeURIComponent(storedToken())}`;
  link.download = "";
  link.click();
  return "";
}
