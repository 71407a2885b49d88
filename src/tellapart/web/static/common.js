export const $ = (id) => document.getElementById(id);

/** An element. Children that are strings become text, so a name can never become markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** The server's JSON. Throws an Error whose message is fit to show. `signal` may abort the request. */
export async function call(path, body, signal) {
  const options = body === undefined ? { signal } : { method: "POST", body, signal };
  if (body !== undefined && !(body instanceof FormData)) {
    Object.assign(options, { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
  }
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const content = await response.json().catch(() => ({}));
  if (response.ok) return content;
  throw new Error(typeof content.detail === "string" ? content.detail : `The server answered ${response.status}.`);
}

export function showProblem(text = "") {
  $("problem").textContent = text;
  $("problem").hidden = !text;
}

/** Rounded, but never to a certainty that is not there. */
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return "99%";
  return `${Math.round(100 * share)}%`;
}

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

// A token has become a cookie by now, and need not stay on show.
if (location.search) history.replaceState(null, "", location.pathname);
