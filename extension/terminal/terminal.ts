import type { Theme } from "@mariozechner/pi-coding-agent";
import type { AutocompleteItem, Component } from "@mariozechner/pi-tui";
import { rename } from "../../conversation/identity.ts";
import { preview } from "../../conversation/text/peer-text.ts";
import { errorText } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import { inlineMessage } from "../../ui/inline-message.ts";
import { hasTerminal } from "../compat/releases.ts";
import { mailIn } from "../entries.ts";
import type { Runtime } from "../runtime.ts";
import type { ParleySession } from "../session.ts";
import type { Commands } from "./commands.ts";

/** What the person types. */
export class Terminal {
  private loading: Promise<Commands> | undefined;

  constructor(private readonly session: ParleySession) {}

  parley(argument: string): Promise<void> {
    return this.attempt(this.commands().then((commands) => commands.run(argument)));
  }

  async completions(prefix: string): Promise<AutocompleteItem[] | null> {
    return (await this.commands()).completions(prefix);
  }

  alias(name: string): Promise<void> {
    return this.attempt(alias(this.session, name));
  }

  /** The picker and the composer are loaded on first use. */
  private commands(): Promise<Commands> {
    this.loading ??= import("./commands.ts").then(({ Commands }) => new Commands(this.session));
    return this.loading;
  }

  private async attempt(work: Promise<void>): Promise<void> {
    const working = work.catch((error) => this.session.notify(errorText(error), "error"));
    // Pi takes no other prompt until a command returns.
    if (!hasTerminal(this.session.ctx)) await working;
  }
}

/** Pi may draw a history before its session has opened. */
export function drawMail(runtime: Runtime, details: unknown, expanded: boolean, theme: Theme): Component | undefined {
  const previewOf = (id: string): string | undefined => {
    const history = runtime.session?.conversation.history;
    const received = history?.tracker.get(id);
    return received ? preview(received.message.content.text) : history?.sent(id)?.preview;
  };
  const invitesReply = (id: string): boolean => {
    const { history, inbox } = runtime.session?.conversation ?? {};
    // Pi draws a question just before it counts as shown.
    return runtime.config.replyHint && Boolean(history?.tracker.isPending(id) || inbox?.has(id));
  };
  const mail = mailIn(details);
  return mail.length > 0 ? inlineMessage(mail, { expanded, invitesReply, previewOf }, theme) : undefined;
}

async function alias(session: ParleySession, given: string): Promise<void> {
  const { ctx, conversation, signal } = session;
  let name = given.trim();
  if (name === "") {
    if (!hasTerminal(ctx))
      throw new ParleyError("E_INVALID_NAME", "There is no terminal to ask in. Give the name: /alias <name>");
    const title = `Name this session (now ${conversation.presence.name})`;
    name = (await session.inTurn(() => ctx.ui.input(title, undefined, { signal })))?.trim() ?? "";
    if (name === "" || signal.aborted) return;
  }
  rename(conversation, name);
  session.notify(`This session is now named ${JSON.stringify(name)}.`, "info");
}
