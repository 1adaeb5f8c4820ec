// The token, kept in this browser until signing out.

const KEY = "uvcount_token";
let current = "";

try {
  current = localStorage.getItem(KEY) ?? "";
} catch {
  // With storage blocked, a token lasts as long as the page.
}

export function token() {
  return current;
}

/** @param {string} value Empty signs out. */
export function setToken(value) {
  current = value;
  try {
    if (value) localStorage.setItem(KEY, value);
    else localStorage.removeItem(KEY);
  } catch {
    // As above.
  }
}

/** Signs in from a link that ends in `#token=…`, and takes the token out of the address bar. */
export function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (!given) return;
  setToken(given);
  history.replaceState(null, "", location.pathname + location.search);
}
