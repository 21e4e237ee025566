// The server's REST API. The console has no other source of data.

const STATEMENTS = "/api/2.0/sql/statements";
const TOKEN = "lakeload.token";
export const MOST_ROWS = 1000;

class ApiError extends Error {
  constructor(code, message, status) {
    // The class in a message's brackets says more than the API's code.
    const [prefix = "", errorClass = code] = /^\[([\w.]+)\] /.exec(message) ?? [];
    super(message.slice(prefix.length));
    this.code = errorClass;
    this.status = status;
  }
}

/** The statement has ended, and not succeeded. After any other error, it still may. */
export class StatementError extends ApiError {}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

export function signOut() {
  sessionStorage.clear();
  location.reload();
}

const authorization = (token = sessionStorage.getItem(TOKEN)) => `Bearer ${token}`;
const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));
const unreachable = () => new ApiError("NO_CONNECTION", "The server does not answer. Is it still running?");

function failure(status, text) {
  try {
    const { error_code: code, message } = JSON.parse(text);
    return new ApiError(code, message, status);
  } catch {
    return new ApiError(`HTTP_${status}`, "The server refused the request.", status);
  }
}

async function call(method, path, { body, token } = {}) {
  const headers = { Authorization: authorization(token), "Content-Type": "application/json" };
  for (let pause = 100; ; pause *= 2) {
    const reply = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
      throw unreachable();
    });
    const text = await reply.text();
    if (reply.ok) return JSON.parse(text || "{}");
    if (reply.status === 401 && token === undefined) signOut();
    if (reply.status !== 429 || pause > 5000) throw failure(reply.status, text);
    await sleep(pause);
  }
}

export const userName = async (token) => (await call("GET", "/api/2.0/preview/scim/v2/Me", { token })).userName;

/**
 * Runs a statement or a script. `schema` is the current one, as [catalog, schema], and `signal` cancels it. An error
 * points into the SQL only if that `isTyped` by the user.
 */
export async function sql(statement, parameters = {}, { schema, signal, isTyped } = {}) {
  const body = {
    statement,
    warehouse_id: "console",
    catalog: schema?.[0],
    schema: schema?.[1],
    parameters: Object.entries(parameters).map(([name, value]) => ({ name, value: String(value) })),
    row_limit: MOST_ROWS,
    wait_timeout: signal ? "0s" : "10s",
  };
  let reply = await call("POST", STATEMENTS, { body });
  const path = `${STATEMENTS}/${reply.statement_id}`;
  for (let pause = 10; ["PENDING", "RUNNING"].includes(reply.status.state); pause = Math.min(pause * 1.5, 400)) {
    if (signal?.aborted) await call("POST", `${path}/cancel`);
    await sleep(pause);
    reply = await call("GET", path);
  }
  const { state, error } = reply.status;
  const notices = reply.notices ?? [];
  if (state !== "SUCCEEDED") {
    const [code, message] =
      state === "CANCELED" ? ["CANCELLED", "The statement was cancelled."] : [error?.error_code, error?.message];
    const shown = isTyped ? message : message?.replace(/\nAt line \d+, column \d+:\n.*/s, "");
    throw Object.assign(new StatementError(code ?? state, shown ?? ""), { notices });
  }
  let chunk = reply.result ?? {};
  const rows = chunk.data_array ?? [];
  while (chunk.next_chunk_index) {
    chunk = await call("GET", `${path}/result/chunks/${chunk.next_chunk_index}`);
    rows.push(...chunk.data_array);
  }
  return { columns: reply.manifest?.schema?.columns ?? [], rows, notices, isTruncated: reply.manifest?.truncated };
}

/** The rows of a statement, as objects. */
export async function records(statement, parameters) {
  const { columns, rows } = await sql(statement, parameters);
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i]])));
}

const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

export function listFolder(path, page) {
  const query = page ? `?page_token=${encodeURIComponent(page)}` : "";
  return call("GET", `/api/2.0/fs/directories${encodePath(path)}${query}`);
}

/** `onProgress` gets the share that has been sent, which `fetch` would not tell. */
export function upload(path, file, { overwrite, onProgress }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `/api/2.0/fs/files${encodePath(path)}?overwrite=${overwrite}`);
    request.setRequestHeader("Authorization", authorization());
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    request.onerror = () => reject(unreachable());
    request.onload = () => (request.status < 300 ? resolve() : reject(failure(request.status, request.responseText)));
    request.send(file);
  });
}
