import { stripVTControlCharacters } from "node:util";
import { CustomMessageComponent, initTheme, type Theme, ToolExecutionComponent } from "@mariozechner/pi-coding-agent";
import { type Component, CURSOR_MARKER, type TUI } from "@mariozechner/pi-tui";
import type { Conversation } from "../../conversation/conversation.ts";
import { Overlay, type Start } from "../../extension/terminal/overlay.ts";
import { OwnHistory } from "../../extension/terminal/own-history.ts";
import { PersonQueue } from "../../extension/terminal/person-queue.ts";
import { PersonSender } from "../../extension/terminal/person-sender.ts";
import type { Incoming, Message } from "../../types.ts";
import { type InlineOptions, inlineMessage } from "../../ui/inline-message.ts";
import { TOOL_ROWS } from "../../ui/tool-rows.ts";

export const KEY = {
  ...{ enter: "\r", escape: "\x1b", tab: "\t", up: "\x1b[A", down: "\x1b[B", pageUp: "\x1b[5~", pageDown: "\x1b[6~" },
  ...{ urgency: "\x1b[Z", everyone: "\x07", log: "\x0c", withdraw: "\x18", expand: "\x0f" },
};
export const tui = { terminal: { rows: 40 }, requestRender() {} } as TUI;
export const theme = hostTheme();
export const screen = { theme, rows: () => 40, now: Date.now };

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
  readonly queue: PersonQueue;
  /** Stands for the entries of its Pi session. */
  readonly entries: object[] = [];
  isOpen = false;

  constructor(conversation: Conversation) {
    const { client, config, host } = conversation;
    const entries = { getEntries: () => this.entries as never, getLeafId: () => `${this.entries.length}` };
    this.queue = new PersonQueue(client);
    const parts = {
      conversation,
      queue: this.queue,
      sender: new PersonSender(conversation),
      history: new OwnHistory(entries, { id: client.id, cwd: host.cwd }, config),
      cwd: host.cwd,
      notify: (text: string) => void this.notified.push(text),
    };
    this.overlay = new Overlay(parts, tui, theme);
    this.overlay.focused = true;
  }

  open(start: Start = { at: "picker" }): void {
    this.isOpen = true;
    this.overlay.open(() => {
      this.isOpen = false;
      this.overlay.dispose();
    }, start);
  }

  press(...keys: string[]): void {
    for (const key of keys) this.overlay.handleInput(key);
  }

  get sees(): string {
    return shown(this.overlay, 200);
  }
}
