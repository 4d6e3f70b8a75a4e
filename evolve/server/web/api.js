// Talks to the server. The token goes in a header, never in a cookie or an address, and ends with the tab.

import { save } from "./dom.js";

export const setToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/** Encodes each name that is put into a path. */
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

// A double would round the last digits of a long identifier.
function exactly(_, value, context) {
  const isLong = /^-?\d{16,}$/.test(context?.source ?? "") && !Number.isSafeInteger(value);
  return isLong ? JSON.rawJSON(context.source) : value;
}

async function request(method, route, { query = {}, body, type } = {}) {
  const headers = type ? { "content-type": type } : {};
  if (hasToken()) headers.authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const response = await fetch(`api/${route}?${given}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is `evolve serve` still running?");
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => null);
  const message = failure?.error?.message ?? `The server failed, with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

const parsed = async (response) => JSON.parse(await (await response).text(), exactly);

export const get = (route, query) => parsed(request("GET", route, { query }));
export const post = (route, value = {}) =>
  parsed(request("POST", route, { body: JSON.stringify(value), type: "application/json" }));
export const send = (method, route, body) => parsed(request(method, route, { body, type: "application/octet-stream" }));
export const remove = (route) => request("DELETE", route);

export async function download(route, query) {
  const response = await request("GET", route, { query });
  const name = /filename="(.+)"/.exec(response.headers.get("content-disposition"))[1];
  save(name, await response.blob());
  return name;
}
