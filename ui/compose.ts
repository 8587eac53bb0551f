import { getSelectListTheme, type ThemeColor } from "@mariozechner/pi-coding-agent";
import { Editor, getKeybindings, type TUI } from "@mariozechner/pi-tui";
import { isAccepted, type Outcome } from "../conversation/intent.ts";
import { cut } from "../lib/text.ts";
import type { Incoming } from "../types.ts";
import { frame, hints, keyFor, type Screen } from "./frame.ts";
import { compactionText, counted, dotted, label, nameOf, plain } from "./lines.ts";
import { factsOf, type Peer } from "./session-list.ts";

/** The editor lays out all its text at every key, so a longer draft goes back in as a paste, which it folds. */
const LONG_DRAFT = 4000;

export interface ComposerActions {
  /** Never rejects. */
  send(text: string, answering: Incoming | undefined): Promise<Outcome>;
  /** `isDone` when all that was written has been sent. */
  leave(isDone: boolean): void;
}

/** Where a person writes to one session: a note, or the answer to one of its questions. */
export class Composer {
  private readonly editor: Editor;
  private questions: Incoming[] = [];
  /** Changes only at the person's word, so that a draft never becomes the answer to something else. */
  private answering: Incoming | undefined;
  private sending = false;
  private outcome: Outcome | undefined;

  constructor(
    tui: TUI,
    private readonly screen: Screen,
    private peer: Peer,
    private readonly actions: ComposerActions,
  ) {
    const borderColor = (text: string): string => screen.theme.fg("borderMuted", text);
    this.editor = new Editor(tui, { borderColor, selectList: getSelectListTheme() });
    this.editor.focused = true;
    this.editor.onSubmit = (text) => void this.submit(text);
  }

  /** Nothing would be lost with this composer. */
  get isEmpty(): boolean {
    return !this.sending && this.editor.getText() === "";
  }

  /** `questions` are this peer's open ones, oldest first. */
  update(peer: Peer, questions: Incoming[]): void {
    this.peer = peer;
    this.questions = questions;
  }

  /** Call each time that the person comes here. */
  enter(): void {
    if (!this.isEmpty) return;
    this.answering = this.questions[0];
    this.outcome = undefined;
  }

  handleInput(data: string): void {
    const keys = getKeybindings();
    if (keys.matches(data, "tui.select.cancel")) this.actions.leave(this.isDone);
    else if (this.sending) return;
    else if (keys.matches(data, "tui.input.tab"))
      this.answering = this.questions[this.position + (this.isStale ? 0 : 1)];
    else this.editor.handleInput(data);
  }

  render(width: number): string[] {
    const { theme } = this.screen;
    const title = `${this.answering ? "Answer" : "Note"} to ${theme.bold(theme.fg("accent", nameOf(this.peer)))}`;
    return frame(theme, title, width, (inner) => {
      const say = ([colour, text]: Line): string[] => plain(text, inner).map((line) => theme.fg(colour, line));
      const { id, shortId = id } = this.peer;
      const address = label(shortId, 24);
      const facts = theme.fg("muted", dotted([address, factsOf(this.peer, inner - address.length - 3)]));
      const canSwitch = this.questions.length > 0 || this.answering;
      const next = this.questions[this.position + (this.isStale ? 0 : 1)] ? "answer" : "note";
      const below = [
        ...this.editor.render(inner),
        ...this.status().flatMap(say),
        hints(theme, [
          [keyFor("tui.input.submit"), "send"],
          canSwitch
            ? [keyFor("tui.input.tab"), this.answering && next === "answer" ? "next question" : `write ${next}`]
            : [keyFor("tui.input.newLine"), "new line"],
          [keyFor("tui.select.cancel"), this.isDone ? "close" : "back"],
        ]),
      ];
      const room = Math.max(1, this.screen.rows() - below.length - 8);
      return [facts, ...this.questionLines(inner, room), ...below];
    });
  }

  private get isDone(): boolean {
    return this.isEmpty && this.outcome !== undefined && isAccepted(this.outcome);
  }

  private get position(): number {
    return this.questions.findIndex(({ message }) => message.id === this.answering?.message.id);
  }

  /** The question was answered, withdrawn or replaced while the person wrote. */
  private get isStale(): boolean {
    return this.answering !== undefined && this.position < 0;
  }

  private questionLines(width: number, room: number): string[] {
    const { theme } = this.screen;
    const count = this.questions.length;
    if (!this.answering) return count === 0 ? [] : [theme.fg("warning", `It has ${counted(count, "open question")}.`)];
    const { text, attachments = [] } = this.answering.message.content;
    const start = cut(text, (room + 1) * width);
    const lines = plain(start.trimEnd(), width - 2);
    const isWhole = start === text && lines.length <= room;
    const shown = isWhole ? lines : [...lines.slice(0, room - 1), theme.fg("muted", "… the rest is in the transcript")];
    const heading =
      this.isStale && !this.sending
        ? "No longer open, so this goes as a note in its thread:"
        : dotted([
            count > 1 && !this.isStale ? `Question ${this.position + 1} of ${count}` : "Its question",
            attachments.length > 0 && counted(attachments.length, "attachment"),
          ]);
    return ["", theme.fg("warning", heading), ...shown.map((line) => `${theme.fg("mdQuoteBorder", "│")} ${line}`)];
  }

  private status(): Line[] {
    if (this.sending) return [["muted", "Sending…"]];
    if (!this.outcome || (isAccepted(this.outcome) && !this.isEmpty)) return [];
    return outcomeLines(this.outcome, this.peer);
  }

  private async submit(text: string): Promise<void> {
    if (text === "") return;
    this.sending = true;
    this.outcome = await this.actions.send(text, this.answering);
    this.sending = false;
    if (isAccepted(this.outcome)) this.answering = undefined;
    else if (text.length > LONG_DRAFT) this.editor.handleInput(`\x1b[200~${text}\x1b[201~`);
    else this.editor.setText(text);
  }
}

type Line = [ThemeColor, string];

/** What came of a message, for the person who wrote it. */
export function outcomeLines(outcome: Outcome, peer: Peer): Line[] {
  const { delivery, recipient, queuedBecause, peerCompaction } = outcome;
  const name = nameOf(recipient ?? peer);
  const reason = label(outcome.reason ?? "", 400);
  const why = queuedBecause === "silent" ? "is not responding" : "is offline";
  const verdicts: Record<Outcome["delivery"], Line> = {
    delivered: ["success", `✓ Delivered to ${name}.`],
    queued: ["warning", `○ Queued for ${name}, which ${why}. It is kept for 24 hours.`],
    failed: ["error", `✗ Not sent to ${name}. ${reason} Your draft is kept.`],
    unknown: ["warning", `? It may or may not reach ${name}. ${reason} Your draft is kept, and would go as a retry.`],
  };
  return peerCompaction ? [verdicts[delivery], ["warning", compactionText(peerCompaction)]] : [verdicts[delivery]];
}
