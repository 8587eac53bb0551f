import type { Broker } from "../../broker/core/broker.ts";
import { Links } from "../../broker/links/links.ts";
import type { Transport } from "../../broker/protocol/types.ts";
import type { HistoryEvent } from "../../conversation-history.ts";
import type { Incoming } from "../../types.ts";
import type { Participant } from "../simulation/history.ts";
import { Machine } from "../simulation/machine.ts";
import { Process } from "../simulation/process.ts";
import { type Fate, Referee } from "../simulation/referee.ts";
import { Session } from "../simulation/session.ts";
import { Simulation } from "../simulation/simulation.ts";
import type { Stage } from "../simulation/stage.ts";
import { terms } from "./network.ts";

const SEATS = { alpha: ["ann", "amy"], beta: ["bob", "bea"], gamma: ["gus"] };
/** What an honest broker may log when its peer or the controller has been frozen or killed. */
const EXPECTED_LOG =
  /stopped answering|took too long|link to \S+ already|Expected peer_|\(E_(SILENT|HANDSHAKE_FAILED)\)/;

/** Three brokers in a triangle. Each link has a controller, which can be frozen or killed like any process. */
export class LinkedSimulation extends Simulation {
  /** The sends that have crossed a link, and have not been refused. */
  readonly #crossed = new Set<string>();

  constructor(stage: Stage) {
    super(stage, new LinkReferee(stage));
  }

  protected override populate(): void {
    const { stage, machines } = this;
    for (const [machineName, names] of Object.entries(SEATS)) {
      const machine = new Machine(stage, machineName, quietPeers);
      machines.push(machine);
      for (const name of names)
        this.sessions.push(new Session(stage, this.referee, { machine, name, id: `id-${name}` }));
    }
    for (const [index, machine] of machines.entries()) this.#control([machine, machines[(index + 1) % 3]]);
  }

  protected override actions() {
    const { compact: _, ...actions } = super.actions();
    return actions;
  }

  /** Does what the refusal of a send tells a person to do about a torn dispatch journal. */
  protected override heal(): void {
    super.heal();
    this.stage.clock.after(1000, () => {
      for (const machine of this.machines) if (machine.broker?.board.federation?.problems.length) machine.stopBroker();
    });
  }

  /** Carries frames as the facade does, and starts again whenever the link ends. */
  #control(pair: Machine[]): void {
    const { stage } = this;
    const controller = new Process(stage, "controller", pair.map(({ name }) => name).join("-"));
    controller.onExit = () => stage.clock.after(1 + stage.random.duration(3000), () => this.#control(pair));
    const linkId = stage.newId();
    const nonces = [new Map<number, string>(), new Map<number, string>()];
    const ends: Transport[] = [];
    for (const [side, machine] of pair.entries()) {
      const pipe = machine.connect();
      if (!pipe) {
        controller.exit();
        return;
      }
      ends[side] = controller.attach(pipe, "client", {
        receive: (text) => {
          const frame = JSON.parse(text);
          if (frame.type === "peer_send") nonces[side].set(frame.attempt, frame.nonce);
          this.#observe(frame, nonces[1 - side]);
          if (frame.type !== "broker_prepared") ends[1 - side].send(text);
        },
        malformed: () => {},
        closed: () => controller.exit(),
      });
    }
    for (const [side, type] of ["bridge_attach", "broker_accept_peer"].entries()) {
      ends[side].send(JSON.stringify(terms(type, pair[side].name, pair[1 - side].name, linkId)));
    }
  }

  #observe(frame, noncesOfReceiver: Map<number, string>): void {
    this.stage.count(`link ${frame.type} ${frame.outcome ?? ""}`.trim());
    if (frame.outcome?.startsWith("E_")) this.#crossed.delete(noncesOfReceiver.get(frame.attempt) as string);
    if (frame.type !== "peer_send") return;
    if (this.#crossed.has(frame.nonce)) this.stage.violated("replay", `${frame.nonce} crossed a link twice`);
    this.#crossed.add(frame.nonce);
  }
}

/** Anything else that a broker logs is a violation, and so is any link that it ends for misbehaviour. */
function quietPeers(board: Broker): Links {
  const { log } = board.env;
  board.env.log = (text) => EXPECTED_LOG.test(text) || log(text);
  return new Links(board);
}

/** A remote message has another ID where it arrives, so it is known by its text and its recipient. */
class LinkReferee extends Referee {
  readonly #labels = new Map<string, string>();

  override written(session: Participant, event: HistoryEvent): void {
    if (event.type === "sent") for (const { messageId, to } of event.messages) this.#labels.set(messageId, to);
    super.written(session, event);
    // Order is kept for each recipient. One name may come to mean an heir, which inherits after it has had its own.
    for (const { messageId, recipient } of event.type === "outcome" ? event.verdicts : []) {
      const fate = this.fates.get(messageId) as Fate;
      if (recipient?.federation) fate.intent = { ...fate.intent, to: { id: recipient.id } };
    }
  }

  protected override fateOf(reader: Participant, incoming: Incoming): Fate | undefined {
    if (!incoming.from.federation) return super.fateOf(reader, incoming);
    const fates = [...this.fates.values()].filter(({ text }) => text === incoming.message.content.text);
    return fates.length > 1 ? fates.find(({ id }) => this.#labels.get(id) === reader.seat.name) : fates[0];
  }

  protected override mayReach(fate: Fate, reader: Participant): boolean {
    return fate.intent.to !== "everyone" || super.mayReach(fate, reader);
  }

  protected override judgeMessage(fate: Fate): void {
    const home = SEATS[fate.sender.seat.machine.name];
    const isRemote = fate.intent.to !== "everyone" && fate.meant.some((name) => !home.includes(name));
    if (isRemote && fate.showings.length > 0) this.stage.count("shown across a link");
    // The other broker may remove what is withdrawn or a day old, and reports neither.
    const mayBeRemoved = isRemote && (fate.cancelTried || fate.old);
    super.judgeMessage(mayBeRemoved ? { ...fate, accepted: false } : fate);
  }
}
