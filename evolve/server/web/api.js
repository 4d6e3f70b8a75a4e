// Talks to the server. The token goes in a header, never in a cookie or in an address that is sent.

import { save } from "./dom.js";

// A typed token ends with the tab. That of a link ends with the server's run, so other tabs may have it too.
const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
export const setToken = (typed) => sessionStorage.setItem("token", typed);
export const hasTypedToken = () => Boolean(sessionStorage.getItem("token"));

/** Takes the token out of the address that `evolve serve` printed. A wrong one signs nobody out. */
export async function takeLinkedToken() {
  const linked = /^#token=([!-~]+)$/.exec(location.hash)?.[1];
  if (!linked) return;
  history.replaceState(null, "", location.pathname);
  const response = await fetch("api/server", { headers: { authorization: `Bearer ${linked}` } }).catch(() => null);
  if (!response?.ok) return;
  sessionStorage.removeItem("token");
  localStorage.setItem("token", linked);
}

/** Encodes each name that is put into a path. */
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

// A double would round the last digits of a long identifier.
function exactly(_, value, context) {
  const isLong = /^-?\d{16,}$/.test(context?.source ?? "") && !Number.isSafeInteger(value);
  return isLong ? JSON.rawJSON(context.source) : value;
}

async function request(method, route, { query = {}, body, type } = {}) {
  const headers = type ? { "content-type": type } : {};
  if (token()) headers.authorization = `Bearer ${token()}`;
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const response = await fetch(`api/${route}?${given}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => null);
  const message = failure?.error?.message ?? `The server failed, with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const parse = (text) => JSON.parse(text, exactly);
const parsed = async (response) => parse(await (await response).text());

export const get = (route, query) => parsed(request("GET", route, { query }));
const sendJson = (method) => (route, value = {}) =>
  parsed(request(method, route, { body: JSON.stringify(value), type: "application/json" }));
export const [post, put] = ["POST", "PUT"].map(sendJson);
export const send = (method, route, body, query) =>
  parsed(request(method, route, { query, body, type: "application/octet-stream" }));
export const remove = (route, query) => request("DELETE", route, { query });

/** Gives the file's name and its number of rows, if it has rows. One that has none is not saved. */
export async function download(route, query) {
  const response = await request("GET", route, { query });
  const name = decodeURIComponent(/UTF-8''(.+)/.exec(response.headers.get("content-disposition"))[1]);
  const rows = response.headers.has("x-rows") ? Number(response.headers.get("x-rows")) : null;
  if (rows !== 0) save(name, await response.blob());
  return { name, rows };
}
