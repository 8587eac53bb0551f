/** Two real Pi processes talk through parley. Only the model is scripted, so no API key is needed. */
import { parley } from "../test/support/model.ts";
import { Sandbox } from "../test/support/sandbox.ts";
import { paint, printLive } from "./transcript.ts";

const NOTE = "The web client is ready to call your service.";
const QUESTION = "Which port does the service listen on?";

function portIn(text: string): string {
  const port = /port\D+(\d{4})\b/i.exec(text)?.[1];
  if (!port) throw new Error(`Expected a port number in: ${text}`);
  return port;
}

async function converse(sandbox: Sandbox): Promise<void> {
  console.log(paint("dim", `Starting two Pi sessions with a scripted model, in ${sandbox.root}`));
  sandbox.write("service/service.json", { port: 8443 });
  const [planner, builder] = await sandbox.online({ name: "planner", cwd: "web" }, { name: "builder", cwd: "service" });
  console.log(
    paint(
      "dim",
      `planner is process ${planner.pid}, builder is ${builder.pid}, and they started broker ${sandbox.brokerPid()}`,
    ),
  );
  printLive(planner, "planner", "cyan");
  printLive(builder, "builder", "magenta");

  builder.model.script(
    "Good to know.",
    { tool: "read", args: { path: "service.json" } },
    ({ news }) => parley({ action: "reply", message: `It listens on port ${portIn(news)}.` }),
    "I told the planner.",
  );
  planner.model.script(
    parley({ action: "list" }),
    parley({ action: "send", to: "builder", message: NOTE }),
    async () => {
      // One exchange at a time is easier to follow.
      await builder.model.saw(NOTE);
      await builder.idle();
      return parley({ action: "ask", to: "builder", message: QUESTION });
    },
    async ({ news }) => {
      await builder.idle();
      return `I will point the client at port ${portIn(news)}.`;
    },
  );

  await planner.prompt("Tell whoever builds the service that we are ready, and find out its port.");
  await Promise.all([planner.quit(), builder.quit()]);
}

const sandbox = await Sandbox.create();
process.once("SIGINT", () => sandbox.close().finally(() => process.exit(130)));
try {
  await converse(sandbox);
} finally {
  await sandbox.close();
}
console.log(paint("dim", "\nThe sessions and the broker have stopped, and their directory is removed."));
