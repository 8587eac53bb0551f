import type { Theme } from "@mariozechner/pi-coding-agent";
import { type Component, type Focusable, getKeybindings, type TUI } from "@mariozechner/pi-tui";
import type { Conversation } from "../../conversation/conversation.ts";
import { errorText } from "../../lib/text.ts";
import type { Incoming } from "../../types.ts";
import { Composer, type ComposerView } from "../../ui/compose.ts";
import type { Screen } from "../../ui/frame.ts";
import { LogView } from "../../ui/log-view.ts";
import type { Peer } from "../../ui/peer.ts";
import type { Item } from "../../ui/picker-items.ts";
import { receiptLines, type StatusLine, withdrawalLines } from "../../ui/receipts.ts";
import { SessionList } from "../../ui/session-list.ts";
import { Addressee } from "./addressee.ts";
import { LiveRoster } from "./live-roster.ts";
import { LogFeed } from "./log-feed.ts";
import type { OwnHistory } from "./own-history.ts";
import type { PersonQueue } from "./person-queue.ts";
import type { PersonSender } from "./person-sender.ts";

export interface OverlayParts {
  conversation: Pick<Conversation, "client" | "clock" | "pending" | "replyTo" | "onChange" | "guard">;
  queue: Pick<PersonQueue, "current" | "count" | "onChange">;
  sender: Pick<PersonSender, "sendTyped" | "withdraw">;
  history: OwnHistory;
  cwd: string;
  notify(text: string, level: "info" | "warning"): void;
}

/** Where the overlay opens. It never takes text for a composer, because that must come from the keyboard. */
export type Start = { at: "picker" } | { at: "composer"; peer: Peer } | { at: "log"; filter: string };

interface Draft {
  composer: Composer;
  addressee: Addressee;
}

type Page =
  | { at: "picker" }
  /** Mail to the person is being fetched. The keys pressed meanwhile go to its composer. */
  | { at: "opening"; keys: string[] }
  | { at: "composer"; draft: Draft }
  | { at: "log"; view: LogView; feed: LogFeed };

/** One showing of the overlay. */
interface OverlayState {
  roster: LiveRoster;
  list: SessionList;
  page: Page;
  /** It did not start at the picker, so there is none to go back to. */
  isDirect: boolean;
  /** Why the last item that was chosen did not open. */
  refusal?: string;
  close(): void;
}

/** The picker, the composers and the log of one session. It outlives each showing, and so do the drafts. */
export class Overlay implements Component, Focusable {
  focused = false;
  private readonly screen: Screen;
  private readonly drafts = new Map<string, Draft>();
  private state: OverlayState | undefined;
  /** Many changes can come between two redraws, and are applied together. */
  private isStale = true;

  constructor(
    private readonly parts: OverlayParts,
    private readonly tui: TUI,
    theme: Theme,
  ) {
    const { conversation, queue } = parts;
    this.screen = { theme, rows: () => tui.terminal.rows, now: () => conversation.clock.now() };
    conversation.onChange.listen(this.changed);
    queue.onChange.listen(this.changed);
  }

  open(close: () => void, start: Start): void {
    const { client, clock } = this.parts.conversation;
    const list = new SessionList(this.screen, {
      choose: (item) => this.choose(item),
      writeTo: (recipients) => this.compose(recipients),
      showLog: () => this.showLog(""),
      close,
    });
    const roster = new LiveRoster(client, clock, this.changed);
    this.state = { roster, list, page: { at: "picker" }, isDirect: start.at !== "picker", close };
    this.isStale = true;
    if (start.at === "composer") this.compose([start.peer]);
    if (start.at === "log") this.showLog(start.filter);
  }

  dispose(): void {
    this.turnTo({ at: "picker" });
    this.state?.roster.stop();
    this.state = undefined;
    for (const [key, { composer }] of this.drafts) if (composer.isEmpty) this.drafts.delete(key);
  }

  handleInput(data: string): void {
    this.parts.conversation.guard(() => {
      const page = this.state?.page;
      if (page?.at !== "opening") this.current()?.handleInput(data);
      else if (getKeybindings().matches(data, "tui.select.cancel")) this.turnTo({ at: "picker" });
      else page.keys.push(data);
    });
  }

  /** Draws nothing while another extension's dialog has the keyboard. */
  render(width: number): string[] {
    return (this.focused && this.parts.conversation.guard(() => this.current()?.render(width))) || [];
  }

  invalidate(): void {}

  private readonly changed = (): void => {
    this.isStale = true;
    if (this.state) this.tui.requestRender();
  };

  private current(): Composer | SessionList | LogView | undefined {
    if (!this.state) return undefined;
    const { roster, list, page, refusal } = this.state;
    const wasStale = this.isStale;
    this.isStale = false;
    if (page.at === "log") return page.view;
    if (page.at === "composer") {
      if (wasStale) page.draft.composer.update(this.composerView(page.draft.addressee));
      return page.draft.composer;
    }
    if (wasStale) {
      const { conversation, queue } = this.parts;
      list.update({
        selfId: conversation.client.id,
        sessions: roster.sessions,
        questions: conversation.pending,
        attention: queue.current,
        openQuestions: roster.questions,
        problem: roster.problem ?? refusal,
      });
    }
    return list;
  }

  private composerView({ recipients: chosen, personMail }: Addressee): ComposerView {
    if (chosen === "everyone") return { recipients: chosen, questions: [] };
    const { conversation, queue, history } = this.parts;
    const recipients = chosen.map((peer) => this.state?.roster.sessions?.get(peer.id) ?? peer);
    const [peer] = recipients;
    if (!peer || recipients.length > 1) return { recipients, questions: [] };
    const exchanges = history.exchangesWith(peer.id);
    if (!personMail)
      return { recipients, exchanges, questions: conversation.pending.filter(({ from }) => from.id === peer.id) };
    const { id, kind } = personMail.message;
    const isOpen = kind === "ask" && queue.current.mail.some(({ messageId }) => messageId === id);
    return { recipients, exchanges, personMail, questions: isOpen ? [personMail] : [] };
  }

  private turnTo(page: Page, refusal?: string): void {
    if (!this.state) return;
    if (this.state.page.at === "log") this.state.page.feed.stop();
    this.state.page = page;
    this.state.refusal = refusal;
    this.changed();
  }

  /** Goes back to the picker, unless the person has finished and nothing else needs them. */
  private leave(isDone: boolean, finished?: Incoming): void {
    const { queue } = this.parts;
    const isListed = queue.current.mail.some(({ messageId }) => messageId === finished?.message.id);
    const hasMore = finished !== undefined && queue.count > Number(isListed);
    if (this.state?.isDirect || (isDone && !hasMore)) this.state?.close();
    else this.turnTo({ at: "picker" });
  }

  private choose(item: Item): void {
    if (item.type === "mail") void this.openPersonMail(item.mail.messageId, item.peer);
    // The person speaks to this session in Pi's own editor.
    else if (item.peer.id === this.parts.conversation.client.id) this.state?.close();
    else this.compose([item.peer], { questionId: "question" in item ? item.question.messageId : undefined });
  }

  private async openPersonMail(messageId: string, sender: Peer): Promise<void> {
    const { client } = this.parts.conversation;
    const page: Page = { at: "opening", keys: [] };
    this.turnTo(page);
    const personMail = await client.request("person_read", { messageId }).catch(errorText);
    if (this.state?.page !== page) return;
    if (typeof personMail === "string") return this.turnTo({ at: "picker" }, personMail);
    this.parts.conversation.guard(() => this.compose([sender], { personMail }));
    for (const key of page.keys) this.handleInput(key);
  }

  private showLog(filter: string): void {
    const feed = new LogFeed(this.parts.history, this.parts.conversation.clock, this.changed);
    this.turnTo({ at: "log", feed, view: new LogView(this.screen, feed, () => this.leave(false), filter) });
  }

  private compose(recipients: Peer[] | "everyone", about: { questionId?: string; personMail?: Incoming } = {}): void {
    const ids = recipients === "everyone" ? recipients : recipients.map(({ id }) => id).sort();
    const key = JSON.stringify([ids, about.personMail?.message.id]);
    const draft = this.drafts.get(key) ?? this.newDraft(about.personMail);
    this.drafts.set(key, draft);
    draft.addressee.choose(recipients);
    this.turnTo({ at: "composer", draft });
    this.current();
    draft.composer.enter(about.questionId);
  }

  private newDraft(personMail: Incoming | undefined): Draft {
    const { conversation, sender, cwd, notify } = this.parts;
    const addressee = new Addressee({ sender, cwd, replyTo: (selector) => conversation.replyTo(selector) }, personMail);
    /** Shows a result in the transcript if the person has left the composer. */
    const report = (lines: StatusLine[]): void => {
      const page = this.state?.page;
      if (!this.focused || page?.at !== "composer" || page.draft.composer !== composer)
        notify(
          lines.map(([, text]) => text).join(" "),
          lines.some(([tone]) => tone !== "success") ? "warning" : "info",
        );
      this.changed();
    };
    const composer: Composer = new Composer(
      this.tui,
      this.screen,
      { recipients: [], questions: [] },
      {
        send: async (composed) => {
          const outcomes = await addressee.send(composed);
          report(receiptLines(outcomes, composed.urgency));
          return outcomes;
        },
        withdraw: async (outcomes) => {
          const withdrawals = await sender.withdraw(outcomes);
          report(withdrawalLines(withdrawals));
          return withdrawals;
        },
        dismiss: () => {
          // A note that could not be dismissed stays in the list, where the person sees it.
          if (personMail)
            conversation.client.request("person_dismiss", { messageId: personMail.message.id }).catch(() => {});
        },
        leave: (isDone) => this.leave(isDone, personMail),
      },
    );
    return { composer, addressee };
  }
}
