/** What a team of real Pi sessions pays in model requests and characters. PARLEY_TEST_HOST chooses which Pi. */

import { hold, type ModelRequest, parley } from "../test/support/model.ts";
import type { Pi } from "../test/support/rpc.ts";
import { Gate } from "../test/support/wait.ts";
import type { Bench } from "./support/bench.ts";
import { atRest, latestQuestion, parleyText, runJob } from "./support/job.ts";

const OLD = "first release's calls";

export default async function suite(bench: Bench): Promise<void> {
  for (const part of [job, requests, characters]) if (bench.wants(part.name)) await part(bench);
}

async function job(bench: Bench): Promise<void> {
  const basic = await runJob(await bench.sandbox(), "basic");
  const ours = await runJob(await bench.sandbox(), "new");
  for (const [name, key] of [
    ["The job: model requests", "requests"],
    ["The job: characters sent to the models", "charactersSent"],
    ["The job: characters that the models wrote", "charactersWritten"],
  ] as const) {
    bench.print({ name, unit: "", baselineName: OLD, atMost: 0.5 }, ours[key], basic[key]);
  }
  bench.report("Characters that a model writes to attach an 80 KB file", ours.charactersToAttach, "", 200);
}

async function requests(bench: Bench): Promise<void> {
  const [sender, ...readers] = await (await bench.sandbox()).online("sender", "one", "two", "three");
  const [one] = readers;
  const costOf = async (act: () => Promise<unknown>): Promise<number> => {
    for (const { model } of readers) model.requests.length = 0;
    await act();
    await atRest([sender, ...readers]);
    return readers.reduce((sum, { model }) => sum + model.requests.length, 0);
  };

  const fyi = async (): Promise<void> => {
    await sender.call({ action: "send", targets: ["one", "two", "three"], message: "FYI", urgency: "quiet" });
    await Promise.all(readers.map((reader) => reader.received("FYI")));
  };
  bench.report("Requests that an FYI to 3 idle sessions costs them", await costOf(fyi), "", 0);

  one.model.when("Which port?", ({ text }) =>
    parley({ action: "reply", replyTo: latestQuestion(text), message: "8080", done: true }),
  );
  const ask = () => succeeds(sender, { action: "ask", to: "one", message: "Which port?" });
  bench.report("Requests that answering a question costs the answerer", await costOf(ask), "", 1);

  const notes = Array.from({ length: 10 }, (_, index) =>
    parley({ action: "send", to: "one", message: `Note ${index}` }),
  );
  const burst = () => sender.callTools(notes).then(() => one.model.read("Note 9"));
  bench.report("Requests for a burst of 10 to an idle session", await costOf(burst), "", 1);

  const gate = new Gate();
  one.model.script(hold(gate));
  await one.begin("Work.");
  await gate.reached();
  const whileBusy = () => sender.callTools(notes).then(gate.open);
  bench.report("Requests for a burst of 10 to a busy session", await costOf(whileBusy), "", 1);
}

/** Counts mail and tool results. Each message goes alone, so that none shares a header with another. */
async function characters(bench: Bench): Promise<void> {
  const pair = await (await bench.sandbox()).online("planner", "builder");
  const [planner, builder] = pair;
  const size = async (): Promise<number> => {
    await Promise.all(pair.map((pi) => pi.prompt(".")));
    return pair.reduce((sum, { model }) => sum + parleyText(model.requests.at(-1) as ModelRequest).length, 0);
  };
  const before = await size();
  const whenIdle = (args: object) => () => builder.idle().then(() => parley(args));
  for (let index = 10; index < 40; index++) {
    const [note, question] = [`Step ${index} is finished.`, `Is test ${index} passing?`];
    planner.model.script(whenIdle({ action: "send", to: "builder", message: note }), () =>
      builder.model.read(note).then(() => whenIdle({ action: "ask", to: "builder", message: question })),
    );
    builder.model.when(question, ({ text }) =>
      parley({ action: "reply", replyTo: latestQuestion(text), message: `Test ${index} is passing.`, done: true }),
    );
  }
  await planner.prompt(".");
  await planner.model.read("> Test 39 is passing.");
  await atRest(pair);
  bench.report("Characters in both contexts after 30 short notes and 30 asks", (await size()) - before, "", 11_500);
}

async function succeeds(pi: Pi, args: object): Promise<void> {
  const { isError, text } = await pi.call(args);
  if (isError) throw new Error(text);
}
