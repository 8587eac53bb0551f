import type { AutocompleteItem, OverlayHandle } from "@mariozechner/pi-tui";
import { isAccepted } from "../../conversation/intent.ts";
import { within } from "../../lib/async.ts";
import { ParleyError } from "../../types.ts";
import type { Peer } from "../../ui/peer.ts";
import { named, receiptLines } from "../../ui/receipts.ts";
import { completionsFor, parseCommand } from "./command-line.ts";
import { HELP, statusText } from "./command-text.ts";
import { Overlay, type Start } from "./overlay.ts";
import { OwnHistory } from "./own-history.ts";
import type { TerminalParts } from "./parts.ts";
import type { PersonQueue } from "./person-queue.ts";
import { PersonSender } from "./person-sender.ts";

const COMPLETE_WITHIN_MS = 500;

/** `/parley` and Alt+M in one session. */
export class Commands {
  private readonly sender: PersonSender;
  private overlay: Overlay | undefined;
  private showing: { handle?: OverlayHandle; close?(): void } | undefined;

  constructor(
    private readonly parts: TerminalParts,
    /** Undefined where there is no interactive terminal. */
    private readonly queue: PersonQueue | undefined,
  ) {
    this.sender = new PersonSender(parts.conversation);
    parts.conversation.signal.addEventListener("abort", () => this.showing?.close?.());
  }

  async run(argument: string): Promise<void> {
    const { client, config, presence, clock } = this.parts.conversation;
    const command = await parseCommand(argument, (names) => {
      // One word can only open the composer, whoever it names.
      if (!this.queue && !/\s/.test(argument.trim())) throw noTerminal();
      return client.request("resolve", { targets: names.map((to) => ({ to })) });
    });
    switch (command.action) {
      case "pick":
        return this.show({ at: "picker" });
      case "write":
        return command.text ? this.send(command.peer, command.text) : this.show({ at: "composer", peer: command.peer });
      case "log":
        return this.show({ at: "log", filter: command.rest });
      case "help":
        return this.say(HELP);
      case "status":
        return this.say(await statusText({ client, config, name: presence.name, now: clock.now() }));
      case "doctor": {
        const { diagnose, findingsText } = await import("../../doctor.ts");
        const findings = await diagnose(config);
        return this.say(
          `doctor\n${findingsText(findings)}`,
          findings.every(({ level }) => level === "ok"),
        );
      }
    }
  }

  async completions(prefix: string): Promise<AutocompleteItem[] | null> {
    const { client, clock } = this.parts.conversation;
    const listing = client.request("list", {}).catch(() => undefined);
    return completionsFor(prefix, (await within(clock, COMPLETE_WITHIN_MS, listing)) ?? [], client.id);
  }

  /** Without a UI, only warnings are printed. */
  private say(text: string, isFine = true): void {
    this.parts.notify(text, isFine && this.parts.ctx.hasUI ? "info" : "warning");
  }

  private async send(peer: Peer, text: string): Promise<void> {
    const outcomes = await this.sender.sendArgument({ kind: "note", to: { id: peer.id }, text });
    const words = receiptLines(named(outcomes, [peer])).map(([, line]) => line);
    this.say(words.join(" "), outcomes.every(isAccepted));
  }

  private async show(start: Start): Promise<void> {
    const { queue, sender } = this;
    const { ctx, conversation } = this.parts;
    if (!queue) throw noTerminal();
    // Another extension's dialog can leave the overlay open, but without the keyboard.
    if (this.showing && start.at === "picker") return this.showing.handle?.focus();
    this.showing?.close?.();
    const showing: Commands["showing"] = {};
    this.showing = showing;
    const display = (): Promise<void> =>
      ctx.ui.custom<void>(
        (tui, theme, _keys, close) => {
          const { cwd } = conversation.host;
          const history = new OwnHistory(ctx.sessionManager, { id: conversation.client.id, cwd }, conversation.config);
          const notify = this.parts.notify.bind(this.parts);
          showing.close = close;
          this.overlay ??= new Overlay({ conversation, queue, sender, history, cwd, notify }, tui, theme);
          this.overlay.open(close, start);
          return this.overlay;
        },
        {
          overlay: true,
          overlayOptions: { width: "100%", anchor: "top-center" },
          onHandle: (handle) => {
            showing.handle = handle;
          },
        },
      );
    try {
      // A consent dialog waits until this closes. Otherwise an Enter meant for a draft could approve it.
      await this.parts.inTurn(async () => (conversation.isClosed ? undefined : display()));
    } finally {
      if (this.showing === showing) this.showing = undefined;
    }
  }
}

function noTerminal(): ParleyError {
  const reason =
    "The picker, the composer and the log need Pi's interactive terminal. From here, use /parley <name> <text>, the parley tool or the pi-parley command.";
  return new ParleyError("E_INVALID_REQUEST", reason);
}
