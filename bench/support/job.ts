/** One fixed job for a planner, two builders and a reviewer, scripted with the old calls or the new ones. */
import { setTimeout as sleep } from "node:timers/promises";
import { type Answer, billedText, type ModelRequest, parley, type Step, textOf } from "../../test/support/model.ts";
import type { Pi } from "../../test/support/rpc.ts";
import type { Sandbox } from "../../test/support/sandbox.ts";
import { setWindow } from "../../test/support/window.ts";

const COLLEAGUES = ["api", "web", "reviewer"];
const DIFF_LINES = 1000;
const DIFF = Array.from({ length: DIFF_LINES }, (_, line) =>
  `+export const limit${line} = perMinute(settings.routes[${line}]); // for each client`.padEnd(79),
).join("\n");

export interface JobCost {
  requests: number;
  /** Every request's messages, earlier calls and tool definitions. */
  charactersSent: number;
  /** The models' text and the arguments of their calls. */
  charactersWritten: number;
  /** The arguments of the call that attaches the diff. */
  charactersToAttach: number;
}

/** `basic` has only the calls of the first release, used as well as they can be. */
export async function runJob(sandbox: Sandbox, calls: "basic" | "new"): Promise<JobCost> {
  const isNew = calls === "new";
  const enforceWindow = setWindow(sandbox, 200_000);
  const team = (await sandbox.online("planner", ...COLLEAGUES)) as [Pi, Pi, Pi, Pi];
  const [planner, api, web, reviewer] = team;
  team.forEach(enforceWindow);
  const path = "api.diff";
  sandbox.write(`work/${path}`, DIFF);

  let charactersWritten = 0;
  const writes =
    (step: (request: ModelRequest) => Answer | Promise<Answer>): Step =>
    async (request) => {
      const answer = await step(request);
      charactersWritten += JSON.stringify(answer).length;
      return answer;
    };
  const says = (answer: Answer): Step => writes(() => answer);
  const replies = (message: string): Step =>
    writes(({ text }) => parley({ action: "reply", replyTo: latestQuestion(text), message, done: isNew || undefined }));
  const fyi = (message: string, more = {}) =>
    parley({ action: "send", targets: COLLEAGUES, message, ...(isNew && { urgency: "quiet", ...more }) });
  // A real model takes seconds, by which time the colleagues have finished with its last message.
  const plans = (answer: Answer): Step => writes(() => atRest(team.slice(1)).then(() => answer));
  const works = says({ tool: "write", args: { path: "limits.ts", content: "export const limit = 60;\n" } });
  for (const { model } of team) model.otherwise = says("Noted.");

  const poll = "Are you free to take a part of this now?";
  const report = "Rate limits are merged. Rebase before your next change.";
  planner.model.script(
    plans(fyi("We are adding rate limits to the API today. The plan is in docs/limits.md.")),
    plans(
      isNew
        ? parley({ action: "ask", targets: COLLEAGUES, message: poll })
        : COLLEAGUES.map((to) => parley({ action: "ask", to, message: poll })),
    ),
    plans([
      parley({ action: "ask", to: "api", message: "Build the limiter, and have the reviewer check your diff." }),
      parley({ action: "ask", to: "web", message: "Show the limit on the settings page." }),
    ]),
    plans({ text: isNew ? "The job is done." : undefined, calls: [fyi(report, { done: true })] }),
    says("The job is done."),
  );
  for (const { model } of [api, web, reviewer]) model.when(poll, replies("Yes, I am free."));

  web.model.when("Show the limit", works);
  web.model.when(isResultOf("write"), replies("The page shows it."));

  const attachment = isNew ? { type: "file", path } : { type: "file", name: path, content: DIFF };
  const review = parley({ action: "ask", to: "reviewer", message: "Review this diff.", attachments: [attachment] });
  api.model.when("Build the limiter", works);
  if (isNew) api.model.when(isResultOf("write"), says(review));
  else {
    // A model must read a file before it can write it out again, and Pi returns 50 KB at a time.
    const halves = [1, 1 + DIFF_LINES / 2].map((offset) => ({
      tool: "read",
      args: { path, offset, limit: DIFF_LINES / 2 },
    }));
    api.model.when(isResultOf("write"), says(halves));
    api.model.when(isResultOf("read"), says(review));
  }
  reviewer.model.when("Review this diff.", replies("Approved."));
  api.model.when("> Approved.", replies("The limiter is built and approved."));

  await planner.prompt("Add rate limits, with the team.");
  await atRest(team);
  // A cheaper run proves nothing unless it did the whole job.
  const mustHaveRead = (pi: Pi, ...texts: string[]): void => {
    const missing = texts.find((text) => !pi.model.requests.some((request) => request.text.includes(text)));
    if (missing) throw new Error(`With the ${calls} calls, a model never read "${missing}".`);
  };
  mustHaveRead(planner, "> Yes, I am free.", "> The page shows it.", "> The limiter is built");
  mustHaveRead(reviewer, "limit0 ", `limit${DIFF_LINES - 1} `);
  for (const pi of team.slice(1)) {
    mustHaveRead(pi, "> We are adding rate limits");
    await pi.received(report);
  }
  await Promise.all(team.map((pi) => pi.quit()));

  const requests = team.flatMap(({ model }) => model.requests);
  return {
    requests: requests.length,
    charactersSent: requests.reduce((sum, request) => sum + billedText(request).length, 0),
    charactersWritten,
    charactersToAttach: JSON.stringify(review.args).length,
  };
}

/** Waits until these sessions are idle, and have made no request for longer than mail takes to wake one. */
export async function atRest(sessions: Pi[]): Promise<void> {
  const requests = (): number => sessions.reduce((sum, { model }) => sum + model.requests.length, 0);
  for (let before = -1; before !== requests();) {
    before = requests();
    await sleep(400);
    await Promise.all(sessions.map((pi) => pi.idle()));
  }
}

/** The ID of the latest question in a context. */
export function latestQuestion(text: string): string | undefined {
  return text.match(/(?<=question )[0-9a-f]{12}(?= from)/g)?.at(-1);
}

/** The text that parley has put into a context: mail, and the results of its tool. */
export function parleyText({ body }: ModelRequest): string {
  const added = body.messages.filter(({ role }) => role === "user" || role === "tool");
  return added.map(({ content }) => textOf(content)).join("");
}

function isResultOf(tool: string): (request: ModelRequest) => boolean {
  return ({ body }) =>
    body.messages.findLast(({ role }) => role === "assistant")?.tool_calls?.[0]?.function.name === tool;
}
