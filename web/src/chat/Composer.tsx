import { ArrowUp, ImagePlus, Square, X } from "lucide-react";
import { type KeyboardEvent, useEffect, useLayoutEffect, useRef, useState } from "react";
import { act, run, stop, tellTyping } from "../server";
import { current, giveBack, set, useStore } from "../store";
import type { Option, Status } from "../types";
import { Spans } from "../ui/text";
import { attach, useDropAndPaste, useKeptImages } from "./attachments";
import { useCompletion } from "./completion";
import { Unread } from "./Unread";

const MODES = {
  default: "Asks before edits and commands",
  "accept-edits": "Edits the workspace unasked; asks before commands",
  auto: "Edits the workspace and runs commands unasked, in a sandbox",
  plan: "Reads and plans, and changes nothing",
};

/** Esc stops the turn wherever the focus is, unless it closes something. */
function stopOnEscape(event: globalThis.KeyboardEvent) {
  if (event.key !== "Escape" || event.defaultPrevented || event.isComposing) return;
  if (current().status?.busy && !document.querySelector("dialog[open]")) void stop();
}

export function Composer({ status }: { status: Status }) {
  const draft = useStore((state) => state.draft);
  const online = useStore((state) => state.connection === "open");
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const sent = useRef<string[]>([]);
  const images = useStore((state) => state.images);
  const [caret, setCaret] = useState(0);
  const [selected, setSelected] = useState(0);
  const [closedAt, setClosedAt] = useState<string | null>(null); // The draft at which the menu was closed.
  const { word, options, fresh } = useCompletion(closedAt === draft ? "" : draft.slice(0, caret));
  const sendable = online && (!!draft.trim() || images.length > 0);

  useDropAndPaste();
  useKeptImages();
  useEffect(() => {
    addEventListener("keydown", stopOnEscape);
    return () => removeEventListener("keydown", stopOnEscape);
  }, []);
  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    element.style.height = "auto";
    element.style.height = `${element.scrollHeight}px`;
  }, [draft]);
  useEffect(() => {
    if (matchMedia("(pointer: fine)").matches && !current().questions.length) box.current?.focus();
  }, [status.session]);

  async function send() {
    if (!sendable) return;
    if (draft.trim()) sent.current.push(draft);
    const { session } = current();
    set({ draft: "", images: [] });
    if (!(await act("send", { text: draft, images: images.map((url) => url.split(",")[1]) }))) {
      giveBack([draft], images, session);
    }
  }

  function typed({ value, selectionStart }: HTMLTextAreaElement) {
    set({ draft: value });
    tellTyping(value);
    setCaret(selectionStart);
    setSelected(0);
  }

  function complete(option: Option) {
    if (!fresh || !box.current) return;
    box.current.setRangeText(option.key, caret - word.length, caret, "end");
    typed(box.current);
  }

  function recall(step: number) {
    const prompts = current().items.flatMap((item) => (item.kind === "user" ? [item.text ?? ""] : []));
    const past = [...new Set([...prompts, ...sent.current].reverse())];
    if (draft && !past.includes(draft)) return false;
    const text = past[past.indexOf(draft) + step] ?? (step > 0 ? draft : "");
    set({ draft: text });
    setClosedAt(text);
    return true;
  }

  /** Whether the key meant something here. */
  function handled({ key, shiftKey }: KeyboardEvent) {
    const [option, step] = [options[selected], { ArrowUp: -1, ArrowDown: 1 }[key]];
    if (shiftKey) return false;
    if (option && step) setSelected((selected + step + options.length) % options.length);
    else if (option && key === "Escape") setClosedAt(draft);
    else if (option && key === "Tab") complete(option);
    else if (option && key === "Enter" && fresh && word && option.key.trim() !== word) complete(option);
    else if (key === "Enter") void send();
    else if (step)
      return !(step < 0 ? draft.slice(0, caret) : draft.slice(caret)).includes("\n") && recall(-step);
    else return false;
    return true;
  }

  return (
    <div className="relative shrink-0 rounded-2xl border bg-card shadow-sm has-[textarea:focus]:border-accent/60">
      {options.length > 0 && <Menu options={options} selected={selected} onChoose={complete} />}
      <Unread />
      <div className="flex flex-wrap gap-2 px-3 pt-3 empty:hidden">
        {images.map((url, at) => (
          <button
            key={at}
            className="relative rounded-lg"
            aria-label="Remove image"
            onClick={() => set({ images: images.toSpliced(at, 1) })}
          >
            <img src={url} alt="" className="size-14 rounded-lg border object-cover" />
            <X className="absolute -top-1 -right-1 rounded-full bg-ink p-0.5 text-page" />
          </button>
        ))}
      </div>
      <textarea
        ref={box}
        id="prompt"
        rows={1}
        value={draft}
        aria-label="Prompt"
        aria-controls={options.length ? "menu" : undefined}
        aria-activedescendant={options.length ? `option-${selected}` : undefined}
        placeholder={status.running ? "Steer the agent…" : "Ask. / for commands, @ for files"}
        className="block max-h-[30dvh] w-full resize-none px-3.5 pt-3 pb-1 text-[15px] outline-none pointer-coarse:text-base"
        onChange={(event) => typed(event.target)}
        onSelect={(event) => setCaret(event.currentTarget.selectionStart)}
        onKeyDown={(event) => !event.nativeEvent.isComposing && handled(event) && event.preventDefault()}
      />
      <div className="flex items-center gap-0.5 p-1.5 text-xs">
        <input
          ref={picker}
          type="file"
          accept="image/*"
          multiple
          hidden
          onChange={({ target }) => attach(target.files).then(() => (target.value = ""))}
        />
        <button
          className="quiet"
          aria-label="Add images"
          title="Add images"
          onClick={() => picker.current?.click()}
        >
          <ImagePlus />
        </button>
        <select
          aria-label="Mode"
          className={`quiet field-sizing-content ${status.mode === "default" ? "" : "font-medium text-accent"}`}
          value={status.mode}
          onChange={(event) => act("mode", { mode: event.target.value })}
        >
          {Object.entries(MODES).map(([mode, meaning]) => (
            <option key={mode} value={mode} title={meaning}>
              {mode}
            </option>
          ))}
        </select>
        <button
          className="quiet shrink opacity-100"
          title="Switch the model"
          disabled={status.busy}
          onClick={() => run(status.model ? "model" : "setup")}
        >
          <span className="truncate">{status.model || "No model"}</span>
        </button>
        {status.auto_approve && <span className="px-1 whitespace-nowrap text-warn">auto-approve</span>}
        <span className="min-w-0 flex-1 space-x-3 truncate px-1">
          {status.segments.map((line, at) => (
            <span key={at}>
              <Spans line={line} />
            </span>
          ))}
        </span>
        {status.busy && (
          <button className="button mr-1 px-2" aria-label="Stop" title="Stop (Esc)" onClick={() => stop()}>
            <Square className="fill-current p-0.5" />
          </button>
        )}
        <button
          className="button primary px-2"
          aria-label="Send"
          title="Send (Enter)"
          disabled={!sendable}
          onClick={send}
        >
          <ArrowUp />
        </button>
      </div>
    </div>
  );
}

type MenuProps = { options: Option[]; selected: number; onChoose: (option: Option) => void };

function Menu({ options, selected, onChoose }: MenuProps) {
  useEffect(() => {
    document.getElementById(`option-${selected}`)?.scrollIntoView({ block: "nearest" });
  }, [selected]);
  return (
    <ul
      id="menu"
      role="listbox"
      aria-label="Completions"
      className="absolute inset-x-0 bottom-full mb-2 max-h-64 overflow-y-auto rounded-xl border bg-card p-1 shadow-lg"
    >
      {options.map((option, at) => (
        <li
          key={option.key}
          id={`option-${at}`}
          role="option"
          aria-selected={at === selected}
          className="flex cursor-pointer items-baseline gap-3 rounded-lg px-2.5 py-1.5 hover:bg-tint aria-selected:bg-tint"
          onMouseDown={(event) => (event.preventDefault(), onChoose(option))}
        >
          <span className="code max-w-full min-w-24 shrink-0 truncate">{option.label}</span>
          <span className="truncate text-dim">{option.detail}</span>
        </li>
      ))}
    </ul>
  );
}
