import { ScriptHost } from "../../conversation/script-host.ts";
import type { Incoming } from "../../types.ts";
import { type History, HistoryWriter, newHistory, type Participant, type Seat } from "./history.ts";
import { Process } from "./process.ts";
import type { Referee } from "./referee.ts";
import { type Draft, Runtime } from "./runtime.ts";
import type { Stage } from "./stage.ts";

/** A script's mailbox, or a script that runs once. Each command is a process, and a mailbox's may overlap. */
export class Script implements Participant {
  readonly history: History;
  readonly processes = new Set<Process>();
  #isReading = false;

  constructor(
    private readonly stage: Stage,
    private readonly referee: Referee,
    readonly seat: Seat,
    readonly role: "mailbox" | "transient",
  ) {
    this.history = newHistory(stage.newId(), true);
    referee.historyBegan(this, this.history);
  }

  get label(): string {
    return this.seat.id;
  }

  /** `pi-parley send`, or with `waitMs`, `pi-parley ask`. */
  send(draft: Draft, meant: string[]): void {
    this.#command(draft.waitMs ? "answers" : "nothing", async (runtime, print) => {
      const { wait } = await runtime.send({ ...draft, patient: true, provenance: { type: "script" } }, meant);
      if (wait?.end === "answered") print([wait.answer]);
    });
  }

  /** `pi-parley inbox --wait`, and then a reply to each question. */
  read(): void {
    if (this.#isReading) return;
    this.#isReading = true;
    const work = async (runtime: Runtime, print: (mail: Incoming[]) => void): Promise<void> => {
      const { conversation, process } = runtime;
      await new Promise<void>((resolve) =>
        process.after(this.stage.calm ? 1000 : this.stage.random.duration(3000), resolve),
      );
      print(conversation.takeMail()?.mail ?? []);
      await Promise.all(conversation.pending.map((question) => runtime.reply(question)));
    };
    this.#command("mail", work, () => {
      this.#isReading = false;
    });
  }

  #command(
    consumes: "mail" | "answers" | "nothing",
    work: (runtime: Runtime, print: (mail: Incoming[]) => void) => Promise<void>,
    onExit = (): void => {},
  ): void {
    const { stage, referee, seat, history, role } = this;
    const process = new Process(stage, "script", `${this.label}#${stage.newId()}`);
    this.processes.add(process);
    process.onExit = () => {
      this.processes.delete(process);
      onExit();
    };
    const store = new HistoryWriter(stage, this, process, (event) => referee.written(this, event));
    const host = new ScriptHost("(command line)", { name: seat.name }, store);
    host.hasRead = (messageId) => history.read.has(messageId);
    const runtime = new Runtime(stage, referee, this, process, {
      host,
      identity: { role, consumes, endpointEpoch: seat.id },
    });
    const print = (mail: Incoming[]): void => {
      store.write(`to its output ${mail.map(({ message }) => message.id)}`, () => {
        for (const incoming of mail) {
          referee.shown(this, incoming);
          history.read.add(incoming.message.id);
        }
        referee.answered(this, mail);
      });
      runtime.conversation.hostChanged();
    };
    runtime.conversation.start();
    void work(runtime, print)
      .then(() => runtime.conversation.close())
      .catch((error) => stage.violated("exception", error.stack))
      .then(() => process.exit());
  }
}
