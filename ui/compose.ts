import { getSelectListTheme } from "@mariozechner/pi-coding-agent";
import { Editor, getKeybindings, matchesKey, type TUI } from "@mariozechner/pi-tui";
import { PERSON } from "../broker/protocol/names.ts";
import { isAccepted, type Outcome } from "../conversation/intent.ts";
import type { LoggedMessage } from "../log/entry.ts";
import { localTime, partyText, senderText } from "../log/text.ts";
import type { Incoming, Urgency } from "../types.ts";
import { frame, type Hint, hints, KEYS, keyFor, type Screen } from "./frame.ts";
import { counted, dotted, label, plain } from "./lines.ts";
import { factsOf, type Peer, someOf } from "./peer.ts";
import { QuotePane } from "./quote-pane.ts";
import { receiptLines, type StatusLine, type Withdrawal, withdrawalLines } from "./receipts.ts";

/** A longer draft goes back into the editor as a paste, which it folds. It lays out all other text at every key. */
const LONG_DRAFT = 4000;
const MAX_EXCHANGES = 4;
/** The frame, the line about the recipient, a heading and the space around them. */
const OTHER_LINES = 8;
const URGENCIES = [undefined, "quiet", "interrupt"] as const;

export interface ComposerView {
  recipients: Peer[] | "everyone";
  /** The sole recipient's open questions, oldest first. */
  questions: Incoming[];
  /** The last messages between it and this session, oldest first. */
  exchanges?: LoggedMessage[];
  /** The mail to the person that this composer was opened for. A question is in `questions` too, while it is open. */
  personMail?: Incoming;
}

export interface Composed {
  text: string;
  answering?: Incoming;
  urgency?: Urgency;
  /** With everyone: only the sessions in this repository or directory. */
  onlyHere?: boolean;
}

/** None of these rejects. */
export interface ComposerActions {
  send(composed: Composed): Promise<Outcome[]>;
  withdraw(outcomes: Outcome[]): Promise<Withdrawal[]>;
  /** The person has finished with the note that was left for them. */
  dismiss(): void;
  /** `isDone` when all that was written has been sent. */
  leave(isDone: boolean): void;
}

type Status =
  | { state: "writing" }
  | { state: "working"; text: string }
  | { state: "sent"; outcomes: Outcome[]; urgency?: Urgency }
  | { state: "withdrawn"; withdrawals: Withdrawal[] };

/** Where a person writes: a note to one session or several, or the answer to a question. */
export class Composer {
  private readonly editor: Editor;
  /** Only the person changes this, so that a draft never becomes the answer to another question. */
  private answering: Incoming | undefined;
  private pane: QuotePane | undefined;
  private urgency: Urgency | undefined;
  private onlyHere = false;
  private status: Status = { state: "writing" };

  constructor(
    tui: TUI,
    private readonly screen: Screen,
    private view: ComposerView,
    private readonly actions: ComposerActions,
  ) {
    const borderColor = (text: string): string => screen.theme.fg("borderMuted", text);
    this.editor = new Editor(tui, { borderColor, selectList: getSelectListTheme() });
    this.editor.focused = true;
    this.editor.onSubmit = (text) => void this.submit(text);
  }

  /** Nothing would be lost with this composer. */
  get isEmpty(): boolean {
    return this.status.state !== "working" && this.editor.getText() === "";
  }

  update(view: ComposerView): void {
    this.view = view;
  }

  /** Call each time that the person comes here. An empty composer opens on that question, or else on the oldest. */
  enter(questionId?: string): void {
    if (!this.isEmpty) return;
    const { questions } = this.view;
    this.answering = questions.find(({ message }) => message.id === questionId) ?? questions[0];
    this.urgency = undefined;
    this.status = { state: "writing" };
  }

  handleInput(data: string): void {
    const keys = getKeybindings();
    if (keys.matches(data, "tui.select.cancel")) this.actions.leave(this.isDone);
    else if (this.status.state === "working") return;
    else if (matchesKey(data, KEYS.urgency))
      this.urgency = URGENCIES[(URGENCIES.indexOf(this.urgency) + 1) % URGENCIES.length];
    else if (matchesKey(data, KEYS.withdraw)) void this.withdraw();
    else if (keys.matches(data, "tui.input.tab")) {
      if (this.view.recipients === "everyone") this.onlyHere = !this.onlyHere;
      else this.answering = this.nextQuestion;
    } else if (this.pane && keys.matches(data, "tui.select.pageUp")) this.pane.scroll(-1);
    else if (this.pane && keys.matches(data, "tui.select.pageDown")) this.pane.scroll(1);
    else this.editor.handleInput(data);
  }

  render(width: number): string[] {
    const { theme } = this.screen;
    const urgency = this.answering ? undefined : this.urgency;
    const title = dotted([
      `${this.answering ? "Answer" : "Note"} to ${theme.bold(theme.fg("accent", this.recipientsText))}`,
      urgency && theme.bold(theme.fg(urgency === "interrupt" ? "error" : "muted", urgency)),
    ]);
    return frame(theme, title, width, (inner) => {
      const say = ([colour, text]: StatusLine): string[] => plain(text, inner).map((line) => theme.fg(colour, line));
      const below = [
        ...this.editor.render(inner),
        ...this.statusLines().flatMap(say),
        ...hints(theme, this.hints, inner),
      ];
      const room = Math.max(1, this.screen.rows() - below.length - OTHER_LINES);
      const quote = this.quoteLines(inner, room);
      const exchanges = this.exchangeLines(Math.min(MAX_EXCHANGES, room - quote.length));
      return [theme.fg("muted", this.factsLine(inner)), ...exchanges, ...quote, ...below];
    });
  }

  private get isDone(): boolean {
    const { status } = this;
    return (
      this.isEmpty && (status.state === "withdrawn" || (status.state === "sent" && status.outcomes.some(isAccepted)))
    );
  }

  private get position(): number {
    return this.view.questions.findIndex(({ message }) => message.id === this.answering?.message.id);
  }

  /** The question was answered, withdrawn or replaced while the person wrote. */
  private get isStale(): boolean {
    return this.answering !== undefined && this.position < 0;
  }

  private get nextQuestion(): Incoming | undefined {
    return this.isStale ? undefined : this.view.questions[this.position + 1];
  }

  private get note(): Incoming | undefined {
    const { personMail } = this.view;
    return personMail?.message.kind === "ask" ? undefined : personMail;
  }

  /** The copies of the last message that may have arrived, for as long as its receipt is on the screen. */
  private get withdrawable(): Outcome[] {
    if (this.status.state !== "sent" || !this.isEmpty) return [];
    return this.status.outcomes.filter(({ delivery }) => delivery !== "failed");
  }

  private get recipientsText(): string {
    const { recipients } = this.view;
    if (recipients === "everyone") return this.onlyHere ? "everyone in this project" : "everyone";
    return someOf(recipients.map(partyText));
  }

  private get hints(): Hint[] {
    const { recipients, questions } = this.view;
    const tab = keyFor("tui.input.tab");
    let second: Hint = [keyFor("tui.input.newLine"), "new line"];
    if (recipients === "everyone") second = [tab, this.onlyHere ? "all projects" : "only this project"];
    else if (this.nextQuestion) second = [tab, this.answering ? "next question" : "write answer"];
    else if (questions.length > 0 || this.answering) second = [tab, "write note"];
    const hints: (Hint | false)[] = [
      [keyFor("tui.input.submit"), this.note && this.isEmpty ? "dismiss" : "send"],
      second,
      this.withdrawable.length > 0 ? [KEYS.withdraw, "withdraw"] : !this.answering && [KEYS.urgency, "urgency"],
      [keyFor("tui.select.cancel"), this.isDone ? "done" : "back"],
    ];
    return hints.filter((hint) => hint !== false);
  }

  private factsLine(width: number): string {
    const { recipients } = this.view;
    if (recipients === "everyone")
      return `Every connected session ${this.onlyHere ? "in this repository or directory" : "on this machine"}`;
    const [peer] = recipients;
    if (!peer || recipients.length > 1) return `${counted(recipients.length, "session")}, each with its own copy`;
    const address = label(peer.shortId ?? peer.id, 24);
    return dotted([address, factsOf(peer, width - address.length - 3)]);
  }

  private exchangeLines(count: number): string[] {
    const { theme } = this.screen;
    const earlier = (this.view.exchanges ?? []).filter(({ message }) => message.id !== this.pane?.message.id);
    if (count <= 0 || earlier.length === 0) return [];
    const lines = earlier.slice(-count).map((exchange) => {
      const { timestamp, content } = exchange.message;
      const who = `${senderText(exchange)}${exchange.to.id === PERSON ? ` to ${PERSON}` : ""}:`;
      return `${theme.fg("dim", localTime(timestamp).time)} ${theme.fg("muted", `${theme.bold(who)} ${label(content.text)}`)}`;
    });
    return ["", ...lines];
  }

  private quoteLines(width: number, room: number): string[] {
    const { theme } = this.screen;
    const quoted = this.answering ?? this.note;
    if (this.pane?.message.id !== quoted?.message.id) this.pane = quoted && new QuotePane(quoted.message);
    const count = this.view.questions.length;
    if (!this.pane) return count === 0 ? [] : [theme.fg("warning", `It has ${counted(count, "open question")}.`)];
    const heading = plain(this.quoteHeading(), width).map((line) => theme.fg("warning", line));
    return ["", ...heading, ...this.pane.render(theme, width, room)];
  }

  private quoteHeading(): string {
    const { questions, personMail } = this.view;
    if (!this.answering) return "Its note to you";
    if (this.isStale && this.status.state !== "working") {
      return personMail
        ? `Answered elsewhere, or withdrawn. Press ${keyFor("tui.input.tab")} to write a note.`
        : "No longer open, so this goes as a note in its thread:";
    }
    if (personMail) return "Its question to you";
    return questions.length > 1 && !this.isStale
      ? `Question ${this.position + 1} of ${questions.length}`
      : "Its question";
  }

  private statusLines(): StatusLine[] {
    const { status } = this;
    if (status.state === "working") return [["muted", status.text]];
    if (status.state === "withdrawn" && this.isEmpty) return withdrawalLines(status.withdrawals);
    if (status.state !== "sent") return [];
    const lines = receiptLines(status.outcomes, status.urgency);
    if (status.outcomes.some(isAccepted)) return this.isEmpty ? lines : [];
    const isRetry = status.outcomes.length === 1 && status.outcomes[0]?.delivery === "unknown";
    return [...lines, ["muted", `Your draft is kept${isRetry ? ", and would go as a retry" : ""}.`]];
  }

  private async submit(text: string): Promise<void> {
    const { answering, onlyHere, note } = this;
    if (text === "") {
      if (!note) return;
      this.actions.dismiss();
      return this.actions.leave(true);
    }
    const urgency = answering ? undefined : this.urgency;
    this.status = { state: "working", text: "Sending…" };
    const outcomes = await this.actions.send({ text, answering, urgency, onlyHere });
    this.status = { state: "sent", outcomes, urgency };
    // A draft that some have accepted is cleared, or sending it again would give them a second copy.
    if (outcomes.some(isAccepted)) {
      if (text.length <= LONG_DRAFT) this.editor.addToHistory(text);
      this.answering = undefined;
      this.urgency = undefined;
      if (note) this.actions.dismiss();
    } else if (text.length > LONG_DRAFT) this.editor.handleInput(`\x1b[200~${text}\x1b[201~`);
    else this.editor.setText(text);
  }

  private async withdraw(): Promise<void> {
    const copies = this.withdrawable;
    if (copies.length === 0) return;
    this.status = { state: "working", text: "Withdrawing…" };
    this.status = { state: "withdrawn", withdrawals: await this.actions.withdraw(copies) };
  }
}
