import type { Theme } from "@mariozechner/pi-coding-agent";
import type { AutocompleteItem, Component } from "@mariozechner/pi-tui";
import type { Conversation } from "../../conversation/conversation.ts";
import { rename } from "../../conversation/identity.ts";
import { preview } from "../../conversation/text/peer-text.ts";
import { errorText } from "../../lib/text.ts";
import { rememberSessionDir } from "../../log/session-dirs.ts";
import { ParleyError } from "../../types.ts";
import { inlineMessage } from "../../ui/inline-message.ts";
import { hasTerminal } from "../compat/releases.ts";
import { mailIn } from "../entries.ts";
import type { Commands } from "./commands.ts";
import { keepFooter } from "./footer.ts";
import type { TerminalParts } from "./parts.ts";
import { PersonQueue } from "./person-queue.ts";
import { ringSequence } from "./ring.ts";

/** The person's side of one session: the footer, the bell and the commands. The tool and waking need none of it. */
export class Terminal {
  private queue: PersonQueue | undefined;
  private loading: Promise<Commands> | undefined;

  constructor(private readonly parts: TerminalParts) {}

  /** Call once, before the conversation starts. */
  start(): void {
    const { ctx, conversation } = this.parts;
    const { client, config } = conversation;
    const file = ctx.sessionManager.getSessionFile();
    if (file !== undefined) conversation.guard(() => rememberSessionDir(config.paths, file));
    if (!hasTerminal(ctx)) return;
    this.queue = new PersonQueue(client);
    keepFooter(conversation, this.queue, ctx.ui);
    if (config.notify)
      this.queue.onQuestions.listen((asked) => conversation.guard(() => process.stdout.write(ringSequence(asked))));
  }

  parley(argument: string): Promise<void> {
    return this.attempt(this.commands().then((commands) => commands.run(argument)));
  }

  async completions(prefix: string): Promise<AutocompleteItem[] | null> {
    return (await this.commands()).completions(prefix);
  }

  alias(name: string): Promise<void> {
    return this.attempt(this.rename(name));
  }

  /** The screens are loaded on first use. */
  private commands(): Promise<Commands> {
    this.loading ??= import("./commands.ts").then(({ Commands }) => new Commands(this.parts, this.queue));
    return this.loading;
  }

  private async attempt(work: Promise<void>): Promise<void> {
    const working = work.catch((error) => this.parts.notify(errorText(error), "error"));
    // A terminal does not wait for the work, because Pi takes no other prompt until a command returns.
    if (!hasTerminal(this.parts.ctx)) await working;
  }

  private async rename(given: string): Promise<void> {
    const { ctx, conversation } = this.parts;
    const { presence, signal } = conversation;
    let name = given.trim();
    if (name === "") {
      if (!hasTerminal(ctx))
        throw new ParleyError("E_INVALID_NAME", "There is no terminal to ask in. Give the name: /alias <name>");
      const title = `Name this session (now ${presence.name})`;
      name = (await this.parts.inTurn(() => ctx.ui.input(title, undefined, { signal })))?.trim() ?? "";
      if (name === "" || signal.aborted) return;
    }
    rename(conversation, name);
    this.parts.notify(`This session is now named ${JSON.stringify(name)}.`, "info");
  }
}

export interface MailContext {
  config: { replyHint: boolean };
  /** Read at each redraw, because Pi may draw a history before its session has opened. */
  readonly session: { conversation: Pick<Conversation, "history" | "inbox"> } | undefined;
}

/** Draws a `parley_message`. Undefined leaves it to Pi. */
export function drawMail(
  context: MailContext,
  details: unknown,
  expanded: boolean,
  theme: Theme,
): Component | undefined {
  const previewOf = (id: string): string | undefined => {
    const history = context.session?.conversation.history;
    const received = history?.tracker.get(id);
    return received ? preview(received.message.content.text) : history?.sent(id)?.preview;
  };
  const invitesReply = (id: string): boolean => {
    const { history, inbox } = context.session?.conversation ?? {};
    // Pi draws a question just before the history has it.
    const isOpen = history?.tracker.get(id) ? history.tracker.isPending(id) : inbox?.has(id);
    return context.config.replyHint && isOpen === true;
  };
  const mail = mailIn(details);
  return mail.length > 0 ? inlineMessage(mail, { expanded, invitesReply, previewOf }, theme) : undefined;
}
