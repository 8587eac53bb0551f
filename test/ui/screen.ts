import { stripVTControlCharacters } from "node:util";
import { CustomMessageComponent, initTheme, type Theme, ToolExecutionComponent } from "@mariozechner/pi-coding-agent";
import { type Component, CURSOR_MARKER, type TUI } from "@mariozechner/pi-tui";
import type { Conversation } from "../../conversation/conversation.ts";
import { Overlay } from "../../extension/terminal/overlay.ts";
import { Emitter } from "../../lib/emitter.ts";
import type { Incoming, Message } from "../../types.ts";
import { type InlineOptions, inlineMessage } from "../../ui/inline-message.ts";
import type { Peer } from "../../ui/session-list.ts";
import { TOOL_ROWS } from "../../ui/tool-rows.ts";

export const KEY = { enter: "\r", escape: "\x1b", tab: "\t", up: "\x1b[A", down: "\x1b[B", pageDown: "\x1b[6~" };
export const tui = { terminal: { rows: 40 }, requestRender() {} } as TUI;
export const theme = hostTheme();

/** Pi does not export its theme, but hands it to every renderer. */
function hostTheme(): Theme {
  let given: Theme | undefined;
  initTheme("dark");
  new CustomMessageComponent({ customType: "probe", content: "" } as never, (_message, _options, theme) => {
    given = theme;
    return undefined;
  });
  return given as Theme;
}

export function shown(component: Pick<Component, "render">, width = 80): string {
  const lines = component.render(width).map((line) => stripVTControlCharacters(line.replace(CURSOR_MARKER, "")));
  return lines.map((line) => line.trimEnd()).join("\n");
}

export function mailOf(text: string, message: Partial<Message> = {}, more: Partial<Incoming> = {}): Incoming {
  return {
    from: { id: "id-of-builder", name: "builder", cwd: "/work" },
    message: { id: "m1", timestamp: 0, kind: "note", content: { text }, ...message },
    ...more,
  };
}

export function inline(mail: Incoming[], options: Partial<InlineOptions> = {}): Component {
  return inlineMessage(
    mail,
    { expanded: false, invitesReply: () => true, previewOf: () => undefined, ...options },
    theme,
  );
}

/** A row in Pi's own tool component. */
export function toolRow(args: unknown, result?: { text: string; details?: object }, expanded = false) {
  const row = new ToolExecutionComponent("parley", "call", args, {}, TOOL_ROWS as never, tui, "/");
  const { text = "", details = {} } = result ?? {};
  if (result)
    row.updateResult({ content: [{ type: "text", text }], details, isError: "error" in details }, "ask" in details);
  row.setExpanded(expanded);
  return row;
}

/** The overlay of a participant, driven as Pi drives it. */
export class Person {
  readonly notified: string[] = [];
  readonly overlay: Overlay;
  isOpen = false;

  constructor(conversation: Conversation) {
    const onChange = new Emitter<void>();
    conversation.inbox.onArrival.listen(() => onChange.emit());
    const notify = (text: string) => void this.notified.push(text);
    this.overlay = new Overlay({ conversation, onChange, guard: (work) => work(), notify }, tui, theme);
    this.overlay.focused = true;
  }

  open(peer?: Peer): void {
    this.isOpen = true;
    this.overlay.open(() => {
      this.isOpen = false;
      this.overlay.dispose();
    }, peer);
  }

  press(...keys: string[]): void {
    for (const key of keys) this.overlay.handleInput(key);
  }

  get sees(): string {
    return shown(this.overlay, 200);
  }
}
