import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { Alarm } from "../broker/clock.ts";
import type { Conversation } from "../conversation/conversation.ts";
import { preview } from "../conversation/peer-text.ts";
import { errorText, ParleyError } from "../types.ts";
import { inlineMessage } from "../ui/inline-message.ts";
import { counted, dotted, nameOf } from "../ui/lines.ts";
import { hasTerminal } from "./host.ts";
import { rename } from "./identity.ts";
import { MESSAGE_TYPE, mailIn } from "./pi-history.ts";
import type { Runtime } from "./runtime.ts";
import type { ParleySession } from "./session.ts";
import type { Commands } from "./terminal/commands.ts";

/** What mends itself within this time is never marked in the footer. */
const FOOTER_DELAY_MS = 500;

/** Everything that the person sees and types. */
export function registerTerminal(runtime: Runtime): void {
  const { pi, config } = runtime;
  let commands: Promise<Commands> | undefined;
  // Loaded on first use, to keep Pi's start-up short.
  const commandsOf = (session: ParleySession): Promise<Commands> => {
    commands ??= import("./terminal/commands.ts").then(({ Commands }) => new Commands(session));
    return commands;
  };
  const attempt = async (ctx: ExtensionContext, work: (session: ParleySession) => Promise<void>): Promise<void> => {
    const session = runtime.open(ctx);
    const working = work(session).catch((error) => session.notify(errorText(error), "error"));
    // Pi takes no other prompt until a command returns.
    if (!hasTerminal(ctx)) await working;
  };
  const parley = (argument: string, ctx: ExtensionContext): Promise<void> =>
    attempt(ctx, async (session) => (await commandsOf(session)).run(argument));

  pi.registerShortcut("alt+m", { description: "Message another session", handler: (ctx) => parley("", ctx) });
  pi.registerCommand("parley", {
    description: "Message another session: /parley [name], or /parley doctor",
    getArgumentCompletions: async (prefix) =>
      runtime.session ? (await commandsOf(runtime.session)).completions(prefix) : null,
    handler: parley,
  });
  pi.registerCommand("alias", {
    description: "Name this session, for Pi and for parley",
    handler: (name, ctx) => attempt(ctx, (session) => alias(session, name)),
  });

  const previewOf = (id: string): string | undefined => {
    const history = runtime.session?.conversation.history;
    const received = history?.tracker.get(id);
    return received ? preview(received.message.content.text) : history?.sent(id)?.preview;
  };
  const invitesReply = (id: string): boolean => {
    const { history, inbox } = runtime.session?.conversation ?? {};
    // Pi draws a question just before it counts as shown.
    return config.replyHint && Boolean(history?.tracker.isPending(id) || inbox?.has(id));
  };
  pi.registerMessageRenderer(MESSAGE_TYPE, ({ details }, { expanded }, theme) => {
    const mail = mailIn(details);
    return mail.length > 0 ? inlineMessage(mail, { expanded, invitesReply, previewOf }, theme) : undefined;
  });
  runtime.onStart.listen((session) => session.guard(() => keepFooter(session)));
}

async function alias(session: ParleySession, given: string): Promise<void> {
  const { ctx, presence, signal } = session;
  let name = given.trim();
  if (name === "") {
    if (!hasTerminal(ctx))
      throw new ParleyError("E_INVALID_NAME", "There is no terminal to ask in. Give the name: /alias <name>");
    const title = `Name this session (now ${presence.name})`;
    name = (await session.inTurn(() => ctx.ui.input(title, undefined, { signal })))?.trim() ?? "";
    if (name === "" || signal.aborted) return;
  }
  rename(session, name);
  session.notify(`This session is now named ${JSON.stringify(name)}.`, "info");
}

function keepFooter(session: ParleySession): void {
  const { ctx, conversation, signal } = session;
  if (!hasTerminal(ctx)) return;
  let shown: string | undefined;
  let hasConnected = false;
  const update = (): void => {
    const text = footerText(conversation, hasConnected);
    if (text === shown) return;
    const { theme } = ctx.ui;
    ctx.ui.setStatus("parley", text && `${theme.fg("warning", "●")} ${theme.fg("muted", text)}`);
    shown = text;
  };
  const soon = new Alarm(conversation.clock, () => session.guard(update));
  session.onChange.listen(() => {
    hasConnected ||= conversation.client.connected;
    if (!signal.aborted) soon.set(FOOTER_DELAY_MS);
  });
  signal.addEventListener("abort", () => soon.clear());
  update();
}

/** Undefined while nothing needs the person. */
export function footerText(conversation: Conversation, hasConnected: boolean): string | undefined {
  const { client, config, pending, inbox, attention } = conversation;
  const held = inbox.waiting.filter(({ local }) => !local).length;
  const [resting, ...alsoResting] = attention.resting;
  const faults = dotted([
    !client.connected && (hasConnected || client.refusal !== undefined) && "not connected",
    config.problems.length > 0 && "config problem",
    client.brokerProblems.length > 0 && "storage problem",
  ]);
  const text = dotted([
    faults && `${faults} (/parley doctor)`,
    pending.length > 0 && `${counted(pending.length, "open question")} (alt+m)`,
    held > 0 && `${counted(held, "message")} held`,
    resting &&
      `not waking for ${alsoResting.length > 0 ? counted(alsoResting.length + 1, "session") : nameOf(resting)}`,
  ]);
  return text === "" ? undefined : `parley: ${text}`;
}
