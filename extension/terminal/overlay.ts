import type { Theme } from "@mariozechner/pi-coding-agent";
import type { Component, Focusable, TUI } from "@mariozechner/pi-tui";
import type { Conversation } from "../../conversation/conversation.ts";
import { isAccepted } from "../../conversation/intent.ts";
import { Composer, outcomeLines } from "../../ui/compose.ts";
import type { Screen } from "../../ui/frame.ts";
import { type Peer, SessionList } from "../../ui/session-list.ts";
import type { ParleySession } from "../session.ts";
import { Correspondence } from "./correspondence.ts";
import { LiveRoster } from "./live-roster.ts";

export type OverlaySession = Pick<ParleySession, "conversation" | "onChange" | "guard" | "notify">;

interface Draft {
  composer: Composer;
  correspondence: Correspondence;
}

interface OverlayState {
  roster: LiveRoster;
  list: SessionList;
  desk?: Draft;
  /** The composer was opened by name, so there is no picker to go back to. */
  isDirect: boolean;
  close(): void;
}

/** The picker and the composers of one session. It outlives each showing, and so do the drafts. */
export class Overlay implements Component, Focusable {
  focused = false;
  private readonly conversation: Conversation;
  private readonly screen: Screen;
  private readonly desks = new Map<string, Draft>();
  private visit: OverlayState | undefined;
  /** Many changes can come between two redraws, and are taken in together. */
  private isStale = true;

  constructor(
    private readonly session: OverlaySession,
    private readonly tui: TUI,
    theme: Theme,
  ) {
    this.conversation = session.conversation;
    this.screen = { theme, rows: () => tui.terminal.rows };
    session.onChange.listen(this.changed);
  }

  /** Starts at the picker, or with `peer` at its composer. */
  open(close: () => void, peer?: Peer): void {
    const roster = new LiveRoster(this.conversation, this.changed);
    const list = new SessionList(this.screen, { choose: (chosen) => this.compose(chosen), close });
    this.visit = { roster, list, isDirect: peer !== undefined, close };
    this.isStale = true;
    if (peer) this.compose(peer);
  }

  dispose(): void {
    this.visit?.roster.stop();
    this.visit = undefined;
    for (const [id, { composer }] of this.desks) if (composer.isEmpty) this.desks.delete(id);
  }

  handleInput(data: string): void {
    this.session.guard(() => this.current()?.handleInput(data));
  }

  /** It steps aside for a dialog that has taken the keyboard. */
  render(width: number): string[] {
    return (this.focused && this.current()?.render(width)) || [];
  }

  invalidate(): void {}

  private readonly changed = (): void => {
    this.isStale = true;
    if (this.visit) this.tui.requestRender();
  };

  private current(): Composer | SessionList | undefined {
    if (!this.visit) return undefined;
    const { roster, list, desk } = this.visit;
    if (this.isStale) {
      const { sessions, problem } = roster;
      const { pending, client } = this.conversation;
      if (desk) {
        const { peer } = desk.correspondence;
        const questions = pending.filter(({ from }) => from.id === peer.id);
        desk.composer.update(sessions?.get(peer.id) ?? peer, questions);
      } else list.update({ selfId: client.id, sessions, questions: pending, problem });
      this.isStale = false;
    }
    return desk?.composer ?? list;
  }

  private compose(peer: Peer): void {
    const desk = this.desks.get(peer.id) ?? this.newDesk(peer);
    this.desks.set(peer.id, desk);
    desk.correspondence.pin(peer);
    this.show(desk);
    this.current();
    desk.composer.enter();
  }

  private show(desk: Draft | undefined): void {
    if (this.visit) this.visit.desk = desk;
    this.changed();
  }

  private newDesk(peer: Peer): Draft {
    const { session, conversation } = this;
    const correspondence = new Correspondence(conversation, peer);
    const composer: Composer = new Composer(this.tui, this.screen, peer, {
      leave: (isDone) => (isDone || this.visit?.isDirect ? this.visit?.close() : this.show(undefined)),
      send: async (text, answering) => {
        const outcome = await correspondence.send(text, answering);
        session.guard(() => {
          if (!this.focused || this.visit?.desk?.composer !== composer) {
            const words = outcomeLines(outcome, correspondence.peer).map(([, line]) => line);
            session.notify(words.join(" "), isAccepted(outcome) ? "info" : "warning");
          }
          conversation.surfaced([outcome]);
          session.onChange.emit();
        });
        return outcome;
      },
    });
    return { composer, correspondence };
  }
}
