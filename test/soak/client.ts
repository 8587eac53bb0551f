/** A participant in a process of its own: the real conversation code, with its history in a file. */
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { dialer } from "../../broker/client/dial.ts";
import { loadConfig } from "../../config.ts";
import { Conversation } from "../../conversation/conversation.ts";
import { isAccepted } from "../../conversation/intent.ts";
import { ScriptHost } from "../../conversation/script-host.ts";
import { systemClock } from "../../lib/clock.ts";
import { HistoryFile, readHistory } from "./history-file.ts";
import type { Order, Progress } from "./member.ts";

const SENDS_AT_ONCE = 4;
const TEXT = "x".repeat(200);

const [name, file, outputFile] = process.argv.slice(2) as [string, string, string];
const config = loadConfig();
/** What it has shown is kept apart from the engine's own records, so that the audit does not depend on those. */
const output = new HistoryFile(outputFile);
const host = new ScriptHost("/", { name }, new HistoryFile(file));
for (const { event } of output.past()) if (event.type === "received") host.markRead(event.mail);
const conversation = new Conversation({
  host,
  config,
  clock: systemClock,
  dial: dialer(config.paths, config),
  identity: { id: `id-${name}`, endpointEpoch: randomUUID(), pid: process.pid, startedAt: Date.now(), role: "session" },
});
const { inbox, client } = conversation;

let accepted = readHistory(file).flatMap((event) =>
  event.type === "outcome" ? event.verdicts.filter(isAccepted) : [],
).length;
let sending = 0;
let order: Order = { peers: [], quota: 0 };

function report(): void {
  process.send?.({ accepted, connected: client.connected } satisfies Progress);
}

function show(): void {
  for (let batch = conversation.takeMail(); batch; batch = conversation.takeMail()) {
    output.append({ type: "received", mail: batch.mail });
    host.markRead(batch.mail);
    conversation.hostChanged();
  }
}

async function sendOne(): Promise<void> {
  sending++;
  const to = order.peers[Math.floor(Math.random() * order.peers.length)];
  const { outcomes } = await conversation.deliver({ kind: "note", to: { to }, text: TEXT });
  if (outcomes.every(isAccepted)) accepted++;
  else await sleep(50);
  sending--;
  if (accepted % 10 === 0 || sending === 0) report();
  sendMore();
}

function sendMore(): void {
  while (sending < SENDS_AT_ONCE && accepted + sending < order.quota) void sendOne();
}

// The pause leaves a moment in which mail is acknowledged and not yet in the file.
inbox.onArrival.listen(() => setTimeout(show, 5));
client.onConnection.listen(report);
process.on("message", (next: Order) => {
  order = next;
  sendMore();
});
process.on("disconnect", () => process.exit());
conversation.start();
