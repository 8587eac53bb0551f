import type { AutocompleteItem, OverlayHandle } from "@mariozechner/pi-tui";
import { nameKey } from "../../broker/protocol/names.ts";
import { within } from "../../lib/async.ts";
import { ParleyError, type SessionInfo } from "../../types.ts";
import { dotted, label } from "../../ui/lines.ts";
import { directoryOf, type Peer } from "../../ui/session-list.ts";
import { hasTerminal } from "../compat/releases.ts";
import type { ParleySession } from "../session.ts";
import { Overlay } from "./overlay.ts";

const DOCTOR = { value: "doctor", label: "doctor", description: "Check parley's config, install and broker" };
const COMPLETE_WITHIN_MS = 500;
const MAX_COMPLETIONS = 50;

/** `/parley` and Alt+M in one session. */
export class Commands {
  private overlay: Overlay | undefined;
  private showing: { handle?: OverlayHandle; close?(): void } | undefined;

  constructor(private readonly session: ParleySession) {
    session.signal.addEventListener("abort", () => this.showing?.close?.());
  }

  async run(argument: string): Promise<void> {
    const { ctx } = this.session;
    const to = argument.trim();
    if (nameKey(to) === DOCTOR.value) return this.doctor();
    if (!hasTerminal(ctx)) {
      const reason =
        "The picker and the composer need Pi's interactive terminal. From here, use the parley tool or the pi-parley command.";
      throw new ParleyError("E_INVALID_REQUEST", reason);
    }
    return this.show(to === "" ? undefined : await this.resolve(to.replace(/^(["'])(.+)\1$/, "$2")));
  }

  async completions(prefix: string): Promise<AutocompleteItem[] | null> {
    const { client, clock } = this.session.conversation;
    const listed = await within(
      clock,
      COMPLETE_WITHIN_MS,
      client.request("list", {}).catch(() => undefined),
    );
    return completionsFor(prefix, listed ?? [], client.id);
  }

  private async doctor(): Promise<void> {
    const { diagnose, findingsText } = await import("../../doctor.ts");
    const { conversation, ctx } = this.session;
    const { hasUI } = ctx;
    const findings = await diagnose(conversation.config);
    // Without a UI, only warnings are printed.
    const level = hasUI && findings.every((finding) => finding.level === "ok") ? "info" : "warning";
    this.session.notify(`doctor\n${findingsText(findings)}`, level);
  }

  private async resolve(to: string): Promise<Peer> {
    const [found] = await this.session.conversation.client.request("resolve", { targets: [{ to }] });
    if (found && "code" in found) throw new ParleyError(found.code, found.reason);
    if (!found) throw new ParleyError("E_PROTOCOL", "The broker did not say who that is.");
    return found.online ? found.session : { ...found.session, endpointEpoch: undefined };
  }

  private async show(peer: Peer | undefined): Promise<void> {
    const { session } = this;
    // Another extension's dialog can leave it open, but without the keyboard.
    if (this.showing && !peer) return this.showing.handle?.focus();
    this.showing?.close?.();
    const showing: Commands["showing"] = {};
    this.showing = showing;
    const display = (): Promise<void> =>
      session.ctx.ui.custom<void>(
        (tui, theme, _keys, close) => {
          showing.close = close;
          this.overlay ??= new Overlay(session, tui, theme);
          this.overlay.open(close, peer);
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
      // A request for consent waits its turn, or the Enter that was meant for a draft could approve it.
      await session.inTurn(async () => (session.signal.aborted ? undefined : display()));
    } finally {
      if (this.showing === showing) this.showing = undefined;
    }
  }
}

/** A session is offered by name, or by ID where its name would mean something else. */
export function completionsFor(prefix: string, sessions: SessionInfo[], selfId: string): AutocompleteItem[] | null {
  const typed = nameKey(prefix);
  const uses = new Map([[DOCTOR.value, 1]]);
  const keyed = sessions.map((session) => ({ session, key: nameKey(session.name ?? session.id) }));
  for (const { key } of keyed) uses.set(key, (uses.get(key) ?? 0) + 1);
  const items = keyed
    .filter(({ session, key }) => session.id !== selfId && (key.includes(typed) || session.id.startsWith(typed)))
    .sort((a, b) => Number(b.key.startsWith(typed)) - Number(a.key.startsWith(typed)) || (a.key < b.key ? -1 : 1))
    .slice(0, MAX_COMPLETIONS)
    .map(({ session, key }) => {
      const name = label(session.name ?? session.id);
      const isPlain = uses.get(key) === 1 && !/^["']/.test(key);
      const id = label(session.shortId ?? session.id, 2048);
      const description = dotted([!isPlain && id, directoryOf(session), label(session.description ?? "")]);
      return { value: isPlain ? name : id, label: name, description };
    });
  if (DOCTOR.value.startsWith(typed)) items.push(DOCTOR);
  // While Pi shows a list, Enter picks from it and does not run the command.
  return items.length === 0 || items.some(({ value }) => nameKey(value) === typed) ? null : items;
}
