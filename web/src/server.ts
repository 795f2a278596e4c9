// Talking to the agent: requests in, and a WebSocket of updates out.
import { useEffect, useState } from "react";
import { current, giveBack, receive, set, switchTo, useStore } from "./store";
import type { Page } from "./types";

const RETRY_MS = 1000;
const TYPING_MS = 3000;
const DOUBLE_CLICK_MS = 700;
const SESSION_CLOSED = 4404;

/** The address of a route, for the session that this tab shows. One that starts with a slash is whole. */
export function address(path: string) {
  if (path.startsWith("/")) return path;
  const { session } = current();
  return `/api/${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams({ session })}`;
}

export async function request<T>(path: string, body?: object): Promise<T> {
  const post = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(address(path), body && post).catch(() => {
    throw new Error("Weebill cannot be reached. Is it still running?");
  });
  const answer = await response.json().catch(() => ({ error: `Weebill answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const query = (path: string, values: Record<string, string>) =>
  `${path}?${new URLSearchParams(values)}`;

/** A request whose failure is shown to the user, and then gives null. */
export function act<T = object>(path: string, body?: object): Promise<T | null> {
  return request<T>(path, body).catch((error: Error) => {
    set({ toast: { text: error.message, failed: true } });
    return null;
  });
}

let typingToldAt = -Infinity;

/** Lets Weebill connect to the model while the prompt is typed. Its first character tells it from a command. */
export function tellTyping(draft: string) {
  const [text] = draft.trim();
  if (!text || performance.now() - typingToldAt < TYPING_MS) return;
  typingToldAt = performance.now();
  request("typing", { text }).catch(() => {});
}

let lastRun = { line: "", at: 0 };

/** A button's slash command. A double click runs it once. */
export async function run(name: string, ...words: string[]) {
  const line = JSON.stringify([current().status?.session, name, words]);
  if (line === lastRun.line && performance.now() - lastRun.at < DOUBLE_CLICK_MS) return;
  lastRun = { line, at: performance.now() };
  await act("command", { name, words });
}

export async function stop(turn = true, session = current().session) {
  const taken = await act<{ unread: string[]; images?: string[] }>("stop", { turn, session });
  if (taken) giveBack(taken.unread, taken.images, session);
}

export async function loadEarlier() {
  const first = current().items[0]?.id;
  const page = await act<Page>(`items?before=${first}`);
  if (page && current().items[0]?.id === first) {
    set({ items: [...page.items, ...current().items], more: page.more });
  }
}

export type Fetched<T> = { data?: T; error?: string; fresh: boolean; retry: () => void };

/** What is at that path, fetched again whenever the agent may have changed it. */
export function useFetched<T>(path: string): Fetched<T> {
  const revision = useStore((state) => state.connection === "open" && state.status?.revision);
  const session = useStore((state) => state.session);
  const [attempt, setAttempt] = useState(0);
  const [found, setFound] = useState<{ path: string; data?: T; error?: string }>();
  const again = found?.path === path;
  const version = `${session} ${revision} ${attempt}`;
  const [fetched, setFetched] = useState("");
  useEffect(() => {
    if (revision === false || (again && fetched === version)) return;
    let wanted = true;
    async function load() {
      const outcome = await request<T>(path).then(
        (data) => ({ data }),
        (error: Error) => ({ error: error.message }),
      );
      if (!wanted) return;
      setFound({ path, ...outcome });
      setFetched(version);
    }
    const timer = setTimeout(load, again ? 150 : 0); // Calls come in bursts.
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [path, revision, version, fetched, again]);
  return { ...(again && found), fresh: again && fetched === version, retry: () => setAttempt(attempt + 1) };
}

let hangUp = () => {};

/** Follow the session that this tab shows, in place of any other. */
export function connect() {
  hangUp();
  const columns = Math.max(20, Math.min(88, Math.floor((innerWidth - 56) / 7.6)));
  const socket = new WebSocket(`ws://${location.host}${address(`live?columns=${columns}`)}`);
  let wanted = true;
  hangUp = () => {
    wanted = false;
    socket.onmessage = socket.onclose = null;
    socket.close();
  };
  socket.onmessage = (message) => receive(JSON.parse(message.data));
  socket.onclose = async ({ code }) => {
    if (code === SESSION_CLOSED) {
      // A session without a title was never stored and cannot be opened again, so its draft comes along.
      if (current().status?.title) switchTo("");
      else set({ session: "", questions: [], connection: "connecting" });
      return connect();
    }
    // A WebSocket does not tell why it was refused.
    const probe = await fetch("/api/items?before=0").catch(() => null);
    if (!wanted) return;
    set({ connection: probe?.status === 401 ? "refused" : "reconnecting" });
    setTimeout(() => wanted && connect(), RETRY_MS);
  };
}
