// The page's copy of the server's state, and the little that is its own.
import { useSyncExternalStore } from "react";
import type { Change, Comment, Item, Page, Parts, Update } from "./types";

export interface State extends Parts, Page {
  connection: "connecting" | "open" | "reconnecting" | "refused";
  session: string; // The id of the one that this tab shows; empty for the server's first.
  opening: boolean; // Another session is on its way, and what is typed must not go to this one.
  finished: string[]; // The sessions that the user has not looked at since their turn ended.
  comments: Record<string, Comment[]>; // By session.
  draft: string;
  images: string[]; // The draft's, as data URLs.
  settings: boolean; // Whether the dialog is open.
  toast: { text: string; failed: boolean } | null;
}

let state: State = {
  connection: "connecting",
  session: location.hash.slice(1),
  opening: false,
  finished: [],
  comments: JSON.parse(sessionStorage.getItem("comments") ?? "{}"),
  draft: [takeDraft(location.hash.slice(1)), takeDraft("")].filter(Boolean).join("\n\n"),
  images: [],
  settings: false,
  toast: null,
  items: [],
  more: false,
  status: null,
  open: [],
  panels: {},
  todos: [],
  workers: [],
  companion: null,
  unread: [],
  screen: null,
  questions: [],
};
const listeners = new Set<() => void>();

// A session without a title may be gone after a restart, so its draft goes to whichever is shown next.
addEventListener("pagehide", () => {
  sessionStorage.setItem(`draft ${state.status?.title ? state.session : ""}`, state.draft);
});

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const current = () => state;

export function useStore<T>(select: (state: State) => T): T {
  return useSyncExternalStore(subscribe, () => select(state));
}

export function set(changes: Partial<State>) {
  if (changes.session !== undefined) history.replaceState(null, "", `#${changes.session}`); // For a reload.
  state = { ...state, ...changes };
  listeners.forEach((listener) => listener());
}

/** Put words and images before whatever is in a session's draft. */
export function giveBack(texts: string[], images: string[] = [], session = state.session) {
  const before = (draft: string) => [...texts, draft].filter(Boolean).join("\n\n");
  if (session === state.session) {
    return set({ draft: before(state.draft), images: [...images, ...state.images] });
  }
  sessionStorage.setItem(`draft ${session}`, before(takeDraft(session)));
  if (images.length) void keptImages(session).then((kept) => keepImages(session, [...images, ...kept]));
}

/** Images are too large for sessionStorage, so they wait in the browser's cache storage. */
export async function keepImages(session: string, images: string[]) {
  const [cache, key] = [await caches.open("drafts"), `/draft-images/${session}`];
  await (images.length ? cache.put(key, Response.json(images)) : cache.delete(key));
}

export async function keptImages(session: string): Promise<string[]> {
  return (await (await caches.match(`/draft-images/${session}`))?.json()) ?? [];
}

/** Put the draft away with its session, and take up that of another. `useKeptImages` brings its images. */
export function switchTo(session: string) {
  sessionStorage.setItem(`draft ${state.session}`, state.draft);
  set({ session, draft: takeDraft(session), images: [], questions: [], connection: "connecting" });
}

/** The draft that a session had when this tab last showed it. */
function takeDraft(session: string) {
  const draft = sessionStorage.getItem(`draft ${session}`) ?? "";
  sessionStorage.removeItem(`draft ${session}`);
  return draft;
}

export function receive({ page, changes, draft, images, ...parts }: Update) {
  set({ ...parts, ...page, ...(changes && { items: changed(state.items, changes) }), connection: "open" });
  if (parts.status && parts.status.session !== state.session) {
    set({ session: parts.status.session });
    giveBack([takeDraft(parts.status.session)]);
  }
  if (draft || images) giveBack([draft ?? ""], images);
}

function changed(before: Item[], changes: Change[]): Item[] {
  const items = [...before];
  for (const change of changes) {
    const at = items.findLastIndex((item) => item.id <= change.id);
    const old = items[at]?.id === change.id ? items[at] : undefined;
    if ("removed" in change) {
      if (old) items.splice(at, 1);
    } else if ("append" in change) {
      if (old) items[at] = { ...old, text: (old.text ?? "") + change.append };
    } else if (old) {
      items[at] = change;
    } else if (at >= 0 || !state.more) {
      items.splice(at + 1, 0, change); // Otherwise it is on a page that is not loaded yet.
    }
  }
  return items;
}
